"""How near the rebuilt SynTab comes to the paper's figures.

python -m benchmarks.syntab
"""

from tests.simulations.syntab import expected

if __name__ == "__main__":
    print("Accuracy {:.3f}, Random {:.1f} / {:.1f}".format(*expected(range(10))))
    print("The paper: 0.86, 11.4 / 3.5")
