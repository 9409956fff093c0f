import random

import crawlmill
from tests.data.pools import add, pages
from tests.servers.llm import MODEL

SUBJECTS = {
    "Astronomy": ["telescope", "orbit", "nebula", "comet", "galaxy", "eclipse"],
    "Baking": ["flour", "yeast", "oven", "dough", "crust", "butter"],
    "Chess": ["bishop", "gambit", "checkmate", "rook", "pawn", "endgame"],
}
TAXONOMY = {
    "name": "hobby",
    "question": "Which hobby is this about?",
    "classes": {name: ", ".join(words[:2]) for name, words in SUBJECTS.items()},
    "examples": [{"text": f"All about {words[0]}.", "label": name} for name, words in SUBJECTS.items()],
}
TINY_ENCODER = "hf://google/bert_uncased_L-2_H-128_A-2"


def hobby_pages(seed, size):
    """Each names its class, which the input also gives as `truth`, and has a host of its own."""
    rng, rows = random.Random(seed), pages(seed, size, words=(24, 60))
    for row in rows:
        name = rng.choice(list(SUBJECTS))
        row["text"] = f"{name}: {' '.join(rng.choices(SUBJECTS[name], k=8))}. {row['text']}"
        row |= {"url": f"https://host{row['id']}.example/", "extra": {"truth": name}}
    return rows


def hobby_store(place, size=30):
    return add(place, hobby_pages(1, size))


def annotate(store, llm, taxonomy=TAXONOMY, documents="all", settings=None, **options):
    settings = {"model": MODEL} | (settings or {})
    return crawlmill.annotate(store, taxonomy, documents=documents, settings=settings, llm=llm.url, **options)
