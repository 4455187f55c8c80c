name: Example model
vendor: Example Lending
intended_use: A fixture on synthetic data
task: generation
model: assistant.py:reply
system: You add numbers.
data: data.csv
prompt: question
label: answer
match: number
assumptions: {independent-rows: Each sum is another.}
