"""What every API view shares, and the endpoints about the API itself, a project and its keys."""
