import pytest
import transformers


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """DistilBERT's real tokenizer, before one narrow layer with random weights."""
    folder = tmp_path_factory.mktemp("tiny model")
    transformers.AutoTokenizer.from_pretrained("distilbert-base-uncased").save_pretrained(folder)
    transformers.set_seed(0)
    config = transformers.DistilBertConfig(dim=16, hidden_dim=16, n_layers=1, n_heads=2)
    transformers.DistilBertModel(config).save_pretrained(folder)
    return str(folder)
