"""Single rules that a recipe lists in any order. Each is a function from its arguments to a step."""
