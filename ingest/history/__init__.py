"""Chat logs and other tools' exports, read as the spans that an instrumented application would have sent."""
