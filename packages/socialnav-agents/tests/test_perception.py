"""RedNet, its files, its frames and `socialnav segment`."""

import hashlib
import json
import os

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from socialnav_agents import RedNet, RedNetSegmenter, make_vec_env
from socialnav_agents.perception import fitting, weights
from socialnav_agents.perception.encoder import fold_batch_norms
from socialnav_agents.perception.frames import read_frames
from socialnav_agents.perception.scoring import summarise_confusion
from socialnav_env import PERSON, evaluate
from socialnav_env.cli import main


def segment(*arguments):
    main(["segment", *map(str, arguments)])


def flags_of(maple):
    return ["--scenes", maple["scenes"], "--resolution", 24, 32]


@pytest.fixture(scope="module")
def frames(maple, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    segment("collect", "--out", folder / "people", "--frames", 600, *flags_of(maple))
    segment(
        "collect", "--out", folder / "empty", "--frames", 600, "--num-people", 0, *flags_of(maple)
    )
    return folder


@pytest.fixture(scope="module")
def published():
    torch.manual_seed(0)
    return RedNet("paper", classes=40).eval()


def test_the_paper_size_has_the_published_names_and_shapes(published):
    shapes = sorted((name, tuple(x.shape)) for name, x in published.state_dict().items())
    # These three were recorded from the class that Ye et al.'s checkpoint loads into.
    assert len(shapes) == 928
    assert sum(x.numel() for x in published.parameters()) == 81_972_552
    assert hashlib.sha256(repr(shapes).encode()).hexdigest()[:16] == "74646ab8b6e41781"


@pytest.mark.parametrize("sides", [(48, 64), (23, 37), (96, 128)])
def test_classes_are_those_with_the_highest_scores(sides):
    torch.manual_seed(0)
    network, rgb, depth = RedNet().eval(), torch.rand(7, 3, *sides), torch.rand(7, 1, *sides)
    with torch.no_grad():
        scores, classes = network(rgb, depth), network.classify(rgb, depth, sides)
    assert len(classes.unique()) > 3
    assert torch.allclose(scores.gather(1, classes[:, None])[:, 0], scores.amax(1), atol=1e-5)


def test_the_published_checkpoint_is_widened_and_predicts_as_before(published, tmp_path):
    state = {f"module.{name}": x for name, x in published.state_dict().items()}
    torch.save({"model_state": state, "epoch": 53}, tmp_path / "rednet.pth")
    wide = weights.load_network(tmp_path / "rednet.pth")
    images = torch.rand(1, 4, 32, 64).split(3, 1)
    with torch.no_grad():
        before, after = published(*images), wide(*images)
    assert (wide.resolution, after.shape) == ((480, 640), (1, 41, 32, 64))
    torch.testing.assert_close(after[:, :40], before)
    assert torch.equal(after.argmax(dim=1), before.argmax(dim=1))


def test_no_pickled_code_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model_state": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(ValueError, match="code is never unpickled"):
        weights.load_network(tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            {"conv1.weight": torch.zeros(64, 4, 7, 7)},
            r"conv1.weight has shape \(64, 4, 7, 7\), but a RedNet .*'paper' has \(64, 3, 7, 7",
        ),
        ({"other": torch.zeros(1)}, r"lacks conv1.weight; .* of shape \(64, 3, 7, 7\)"),
        ([1, 2], "does not hold a network's weights"),
    ],
)
def test_weights_of_the_wrong_shape_say_what_was_expected(content, message, tmp_path):
    torch.save(content, tmp_path / "wrong.pth")
    with pytest.raises(ValueError, match=message):
        RedNetSegmenter(tmp_path / "wrong.pth")


@pytest.mark.parametrize("size", [(48, 64), (37, 51)])
def test_the_fast_paths_match_torchs_own_layers(size):
    torch.manual_seed(0)
    network, images = RedNet(), torch.rand(4, 4, *size).split(3, 1)
    network(*images)  # gives BatchNorm statistics to fold
    with torch.no_grad():
        features = network.eval().decode(*images)[-1]
        plain = nn.ConvTranspose2d.forward(network.final_deconv_custom, features)
        plain, fast = plain[..., : size[0], : size[1]], fold_batch_norms(network)
        torch.testing.assert_close(fast(*images), plain)
        halved = functional.interpolate(plain, (24, 32), mode="bilinear")
        torch.testing.assert_close(fast(*images, (24, 32)), halved)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in fast.modules())


def test_encoders_start_from_imagenet():
    from huggingface_hub import hf_hub_download

    try:
        file = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError:
        pytest.skip("needs Hugging Face")
    source, network = safetensors.torch.load_file(file), RedNet()
    weights.start_from_imagenet(network)
    ours = network.state_dict()
    assert torch.equal(ours["layer3_d.0.conv2.weight"], source["layer3.0.conv2.weight"][:64, :64])
    assert torch.equal(ours["bn1.running_var"], source["bn1.running_var"][:16])
    torch.testing.assert_close(ours["conv1_d.weight"][:, 0], source["conv1.weight"][:16].sum(dim=1))


def test_half_of_the_frames_show_a_person(frames):
    people, empty = (read_frames(frames / name) for name in ("people", "empty"))
    assert (people.semantic == PERSON).any(axis=(1, 2, 3)).sum() == 300
    assert not (empty.semantic == PERSON).any()
    assert len(np.unique(people.rgb, axis=0)) == 600
    assert {"kitchen", "bedroom"} <= set(people.room)


def test_augmentation_moves_labels_with_their_pixels():
    torch.manual_seed(0)
    ids = torch.arange(1.0, 1 + 12 * 16).view(1, 1, 12, 16).repeat(400, 2, 1, 1)
    moved = fitting.new_augmenter()(ids)
    assert torch.equal(moved[:, 0], moved[:, 1])
    assert torch.equal(moved, moved.round())
    for kind in (ids, ids.flip(3), ids.flip(2)):
        assert (moved == kind).flatten(1).all(dim=1).any()
    assert (moved == 0).any()  # a rotated image's corners, which are void


def test_scores_by_hand():
    confusion = np.zeros((43, 43), int)
    confusion[1, [1, PERSON]], confusion[PERSON, [1, 2, PERSON]] = (80, 4), (1, 3, 12)
    confusion[0, 1] = 500  # void
    scores = summarise_confusion(confusion)
    assert (scores["pixel_accuracy"], scores["person_accuracy"]) == (0.92, 0.75)
    assert scores["iou"] == {"wall": 80 / 85, "person": 12 / 20}
    assert scores["mean_iou"] == pytest.approx((80 / 85 + 0.6) / 2)


def test_fine_tuning_the_decoder_alone_teaches_people(frames, maple, tmp_path):
    segment("train", "--frames", frames / "empty", "--out", tmp_path / "first")
    tuning = ["--init", tmp_path / "first", "--freeze-encoders", "--epochs", 5]
    segment("train", "--frames", frames / "people", "--out", tmp_path / "tuned", *tuning)
    scores = []
    for name in ("first", "tuned"):
        out = tmp_path / name / "val"
        segment("evaluate", tmp_path / name, "--out", out, "--frames", 100, *flags_of(maple))
        scores.append(json.loads((out / "metrics.json").read_text()))
    assert scores[0]["person_accuracy"] < 0.02 < 0.35 < scores[1]["person_accuracy"]
    assert min(each["pixel_accuracy"] for each in scores) > 0.6
    assert np.asarray(Image.open(out / "examples.png")).std() > 30
    first, tuned = (weights.load_network(tmp_path / name) for name in ("first", "tuned"))
    pairs = zip(first.state_dict().items(), tuned.state_dict().values(), strict=True)
    changed = {name.split(".")[0] for (name, old), new in pairs if not torch.equal(old, new)}
    assert "deconv1" in changed
    assert not changed & set(first.encoders)


def test_a_room_classifier_learns(frames, maple, tmp_path):
    segment("train", "--frames", frames / "people", "--out", tmp_path / "net", "--network", "rooms")
    segment(
        "evaluate", tmp_path / "net", "--out", tmp_path / "val", "--frames", 200, *flags_of(maple)
    )
    scores = json.loads((tmp_path / "val" / "metrics.json").read_text())
    assert scores["room_accuracy"] > scores["commonest_room_share"] + 0.1


def test_the_pretrained_segmenter_labels_unseen_houses():
    arguments = {"split": "val", "resolution": (24, 32), "sensors": ["semantic"], "num_people": 8}
    true = gym.make_vec("SocialObjectNav-v0", 64, **arguments).reset(seed=0)[0]["semantic"]
    seen = make_vec_env("SocialObjectNav-v0", 64, 0, RedNetSegmenter(), **arguments).reset()
    assert 0.8 < (seen["semantic"] == true).mean() < 1
    noisy = make_vec_env(
        "SocialObjectNav-v0", 64, 0, RedNetSegmenter(), noise="realistic", **arguments
    )
    for labels, least_iou in ((seen["semantic"], 0.63), (noisy.reset()["semantic"], 0.55)):
        found, wanted = labels == PERSON, true == PERSON
        assert (found & wanted).sum() / (found | wanted).sum() > least_iou
    result = evaluate("frontier", segmenter="pretrained", num_episodes=2, max_steps=5)
    assert (result.semantic, result.segmenter) == ("predicted", "pretrained")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["collect", "--split", "val"], "from the split train alone"),
        (["collect", "--frames", 10**12], "frames need .* GB; .* are free"),
        (["collect", "--frames", 0], "give 1 or more"),
        (["train", "--frames", "nowhere"], "is not a folder of frames"),
        (["train", "--frames", ".", "--freeze-encoders"], "needs --init"),
        (["evaluate", "nowhere"], "nowhere does not exist"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(arguments, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        segment(*arguments, "--out", tmp_path / "out")
    assert not [*tmp_path.iterdir()]


def test_bfloat16_changes_few_labels_and_the_batch_changes_hardly_any():
    seen = gym.make_vec("SocialObjectNav-v0", 8, resolution=(48, 64), num_scenes=2).reset(seed=0)[0]
    exact, short = (RedNetSegmenter(device="cpu", mixed_precision=x) for x in (False, True))
    labels = short(seen["rgb"], seen["depth"], (48, 64))
    assert 0.99 < (labels == exact(seen["rgb"], seen["depth"], (48, 64))).mean() < 1
    assert (labels[:1] == short(seen["rgb"][:1], seen["depth"][:1], (48, 64))).mean() > 0.995
