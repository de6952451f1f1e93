"""One module for each kind of member, with `runner(member) -> Runner`."""
