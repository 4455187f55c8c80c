"""Texts and images: their files, their explanations, and what people marked in them."""
