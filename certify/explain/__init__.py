"""Explanations of single predictions: SHAP values and Grad-CAM."""
