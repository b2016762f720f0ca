"""The starter model and the sample catalog. MODEL_CARD.md says where they come from."""

from pathlib import Path

STARTER_MODEL = Path(__file__).with_name("model")
SAMPLE_CATALOG = Path(__file__).with_name("catalog.csv")
KITS = Path(__file__).with_name("kits")
