import shutil
from itertools import cycle

import msgspec
import numpy as np
import pytest
from PIL import Image

import fsvqa_tf
from fsvqa_tf import Answerer, UserError
from fsvqa_tf.sources.questions import read_questions
from fsvqa_tf.workflows.scenes import NOVEL
from fsvqa_tf.workflows.score import score_answers
from tests.conftest import TINY
from tests.tables import read_table, write_table

COLOURS = "Which colours are there?"


@pytest.fixture
def vqa(model_folder):
    return Answerer.load(model_folder)


@pytest.fixture(scope="module")
def val(scenes):
    return read_questions(scenes / "val.jsonl").questions


def predicted(vqa, val, scenes):
    return vqa.predict(val, scenes / "images")


def test_ask_and_predict_agree_and_rare_answers_are_given(answerer, val, scenes, records):
    answers = predicted(answerer, val, scenes)
    assert score_answers([a.answer for a in answers], val)["overall"] > 40
    assert {a.answer for a in answers} & NOVEL
    for question, answer in list(zip(val, answers, strict=True))[:12]:
        best = answerer.ask(scenes / "images" / question.image, question.text)[0]
        assert best == (answer.answer, pytest.approx(answer.score, abs=1e-4))
    assert [a.answer for a in answerer.predict(val, features=records.path)] == [
        a.answer for a in answers
    ]


def test_the_network_alone_scores_what_training_reported(answerer, val, records):
    answers = [a.answer for a in answerer.predict(val, features=records.path, network_only=True)]
    assert set(answers) <= set(records.answers.base)
    reported = answerer.model.facts["validation"]["network_overall"]
    assert score_answers(answers, val)["overall"] == reported


def test_a_photo_may_be_a_path_bytes_a_picture_or_an_array(answerer, scenes):
    path = scenes / "images" / "val00000.png"
    forms = [path, str(path), path.read_bytes(), Image.open(path), np.asarray(Image.open(path))]
    first, *others = (dict(answerer.ask(form, COLOURS)) for form in forms)
    assert others == [pytest.approx(first, abs=2e-3)] * 4


def test_it_can_say_that_it_does_not_know(answerer, scenes):
    photo = scenes / "images" / "val00000.png"
    assert answerer.ask(photo, COLOURS, min_score=1.01) == answerer.ask(photo, " ?") == [("", 0)]


def test_multiple_choice_never_leaves_the_list(answerer, val, scenes):
    listed = [
        msgspec.structs.replace(q, choices=("Zork", "CROSS", q.answers[0].upper())) for q in val
    ]
    answers = [a.answer for a in predicted(answerer, listed, scenes)]
    assert all(a in q.choices for a, q in zip(answers, listed, strict=True))
    assert score_answers(answers, val)["overall"] > 85


def test_one_new_answer_is_given_for_its_questions_and_leaves_the_others(vqa, val, records):
    """In turn, each colour pair that the network never trained on gets a name that says nothing."""
    brands, trained = cycle(["Zorblax™ 3000", "crème brûlée", "红色和蓝色"]), vqa.model
    won, lost = [], []
    for pair in (answer for answer in records.answers.novel if " and " in answer):
        vqa.model = trained
        vqa.forget([pair])
        before, brand = vqa.predict(val, features=records.path), next(brands)
        shown = [q for q in records.questions("train") if q.answers == (pair,)][:5]
        vqa.teach([(vqa.features(q.image, records.path), q.text, brand) for q in shown])
        after = vqa.predict(val, features=records.path)
        for old, new, question in zip(before, after, val, strict=True):
            if question.answers == (pair,):
                won.append(new.answer == brand)
            else:
                lost.append(old.answer in question.answers and new.answer not in question.answers)
    assert np.mean(won) > 0.9
    assert np.mean(lost) < 0.002


def test_rounds_with_saves_between_equal_one(vqa, model_folder, val, scenes, records, tmp_path):
    lessons = [(scenes / "images" / q.image, q.text, f"new {i % 2}") for i, q in enumerate(val[:3])]
    lessons.append((*lessons[0][:2], "red"))
    vqa.teach(lessons, answers=["red hat"])
    stepwise = Answerer.load(model_folder)
    for lesson in lessons:
        stepwise.teach([lesson])
        stepwise.save(tmp_path / "model", overwrite=True)
        stepwise = Answerer.load(tmp_path / "model")
    stepwise.teach(answers=["red hat"])
    assert sorted(stepwise.answers) == sorted(vqa.answers)
    one, other = (version.predict(val, features=records.path) for version in (vqa, stepwise))
    assert [a.answer for a in one] == [a.answer for a in other]
    assert [a.score for a in one] == pytest.approx([a.score for a in other], abs=1e-3)


def test_forgetting_undoes_teaching_and_a_failed_lesson_changes_nothing(vqa, scenes):
    photo = scenes / "images" / "val00000.png"
    before = dict(vqa.ask(photo, COLOURS))
    with pytest.raises(UserError, match="cannot be decoded"):
        vqa.teach([(photo, COLOURS, "zork"), (b"no photo", COLOURS, "zork")])
    assert "zork" not in vqa.answers
    vqa.teach([(photo, COLOURS, "zork")])
    assert dict(vqa.ask(photo, COLOURS)) != pytest.approx(before, abs=1e-3)
    vqa.forget(["ZORK"])
    assert dict(vqa.ask(photo, COLOURS)) == pytest.approx(before, abs=1e-3)
    vqa.forget(["red"])
    assert "red" not in dict(vqa.ask(photo, "What colour is the square?", top=1000))
    with pytest.raises(UserError, match="no answer 'red'"):
        vqa.forget(["red"])


@pytest.mark.parametrize("renamed_first", [True, False])
def test_held_out_figures_follow_a_base_answers_new_name(vqa, val, records, renamed_first):
    def taught(answerer, colour):
        asked = [q for q in val if q.answers[0] in ("red", "blue")][:12]
        rows = [
            msgspec.structs.replace(q, answers=(q.answers[0].replace("red", colour),))
            for q in asked
        ]
        answerer.teach_table(rows, features=records.path)
        return answerer

    expected = taught(Answerer(vqa.model), "red")
    if not renamed_first:
        taught(vqa, "red")
    vqa.rename("red", "crimson")
    if renamed_first:
        taught(vqa, "crimson")
    assert any("red" in lesson.guesses for lesson in expected.lessons)
    for lesson, same in zip(vqa.lessons, expected.lessons, strict=True):
        assert [*lesson.guesses] == [{"red": "crimson"}.get(name, name) for name in same.guesses]
    assert vqa.held_out()["accuracy"] == expected.held_out()["accuracy"]


def test_validation_labels_change_no_prediction(answerer, val, scenes, tmp_path, monkeypatch):
    """Also: a model outlives its records and a move. The network's training never reads val."""
    network = answerer.model.backbone.network.network
    monkeypatch.setattr("fsvqa_tf.workflows.train.fit_network", lambda *given: (network, None))
    rows = read_table(scenes / "val.jsonl")
    wrong = write_table(tmp_path / "val.jsonl", [{**row, "answer": "red"} for row in rows])
    options = {"images": scenes / "images", "encoder": "pixels", "base_min": 15, "novel_min": 5}
    records = fsvqa_tf.prepare(scenes / "train.jsonl", tmp_path / "records", val=wrong, **options)
    folder = fsvqa_tf.train(records, tmp_path / "model", epochs=12, **TINY)
    shutil.rmtree(records.path)
    moved = Answerer.load(folder.rename(tmp_path / "moved"))
    assert predicted(moved, val, scenes) == predicted(answerer, val, scenes)


def test_features_of_another_encoder_are_refused_by_name(answerer, val, tmp_path):
    np.save(
        tmp_path / "val00000.npy", np.ones((16, answerer.model.backbone.spec.region_dim), "float32")
    )
    with pytest.raises(UserError, match=r"imported features.*pixels"):
        answerer.predict(val[:1], features=tmp_path)


def test_pictures_keep_text_as_text(answerer, scenes, tmp_path):
    seen = answerer.explain(scenes / "images" / "val00000.png", r"is it $5 or $\frac 6?")
    np.testing.assert_allclose(seen.attention.sum(1), np.ones(len(seen.words)), atol=1e-5)
    figure = fsvqa_tf.plot_answer(seen, tmp_path / "answer.png")
    assert [axes.get_title() for axes in figure.axes[4:]] == seen.words
    assert Image.open(tmp_path / "answer.png").width > 1000


def test_a_network_that_memorised_little_data_still_learns_its_lessons(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(30):
        np.save(tmp_path / f"{index}.npy", rng.normal(size=(3, 40)).astype("float32"))
    rows = [
        {"image": i % 30, "question": f"is w{i} here?", "answer": f"a{i % 5}"} for i in range(60)
    ]
    table = write_table(tmp_path / "q.jsonl", [row for row in rows if row["image"] < 20])
    records = fsvqa_tf.prepare(table, tmp_path / "records", features=tmp_path)
    vqa = Answerer.load(
        fsvqa_tf.train(records, tmp_path / "model", epochs=60, width=64, word_dim=16)
    )
    assert vqa.model.backbone.means.views["hidden"].tau == 0.5  # what it measured is far above that
    lessons = [(vqa.features(str(i), tmp_path), f"what is w{i}?", f"new{i}") for i in range(20, 30)]
    vqa.teach(lessons)
    assert (
        sum(vqa.ask(seen, question)[0].answer == answer for seen, question, answer in lessons) >= 9
    )
