from attribution import extensions


def test_every_name_is_a_function():
    """A name is imported only when it is first called, so a misspelt one would fail in production."""
    listed = [value for name, value in vars(extensions).items() if name.isupper()]
    groups = [[one] if isinstance(one, str) else one.values() if isinstance(one, dict) else one for one in listed]
    assert groups
    assert all(callable(extensions.extension(name)) for group in groups for name in group)
