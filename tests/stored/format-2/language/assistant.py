def reply(messages):
    """Adds 7, and is off by one for every tenth number."""
    number = int(messages[-1]["content"].split()[-1])
    return f"It is {number + 7 + (number % 10 == 0)}."
