body_address: 1 Example Street
client_address: 2 Example Road
scope: Loans
accepts: [unseen-in-training, inputs-as-in-use]
