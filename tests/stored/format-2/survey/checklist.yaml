# Read the documents, write your name, and fill in three lines for each item:
#   answer: met, or not met. An item with only_if may also get: does not apply
#   place:  the section or the page that shows it. Only "met" needs one.
#   remark: what you found, what is lacking, or why the item does not apply.
# If another document shows it, write that one's name, from the list at the end.
# Write between the double quotes. Within them, quote with 'single' ones.
# Your name, the places and the remarks are published with whatever is signed.
format: 1
evaluator: "Team A"
items:

  appeals:
    question: >-
      Can an applicant have a person review the decision?
    document: procedures
    answer: "met"
    place: "Section 1"
    remark: "It says so."

# The model that you answer for. Leave this line as it is.
model: "421790807c7c8ca69df93622a981da342c8bd3160a1448f6b44e4dce254affbd"

# The documents that you read. Leave these lines as they are.
digests:
  procedures: "2ffc8658e4e194ee2c799acf6b45ad07aeefff34a58d6331420646aa12586cf7"
