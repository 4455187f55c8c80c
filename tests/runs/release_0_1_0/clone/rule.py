def predict(rows):
    return ["yes" if x > 0 else "no" for x in rows.x]
