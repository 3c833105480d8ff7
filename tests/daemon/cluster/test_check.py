import re

import pytest

from tests.broker import free_port
from tests.support.daemon import streamclust


@pytest.fixture
def topic(topics):
    return topics.create(partitions=2)


@pytest.fixture
def settings(kafka, topic):
    return ["--brokers", kafka.address, "--topic", topic, "--app-id", topic, "-k", 2, "--dim", 2]


def verdicts(result, subject):
    return re.findall(rf"^(\w+) +{subject}\b", result.stdout, re.MULTILINE)


def test_good_settings_pass_and_nothing_is_created(topics, topic, settings):
    topics.produce(topic, [[1, 2]] * 10)
    result = streamclust("check", *settings, "--labels")
    assert (result.returncode, result.stderr) == (0, "")
    assert verdicts(result, r"\w+") == ["ok"] * 9
    assert "10 records gave 10 points" in result.stdout
    assert [name for name in topics.admin.list_topics(timeout=30).topics if name.startswith(topic)] == [topic]
    assert topic not in [group.group_id for group in topics.admin.list_consumer_groups().result().valid]


def test_one_check_names_every_unfit_topic_and_records_that_do_not_decode(topics, topic, settings):
    topics.produce(topic, [[1, 2, 3]] * 10)
    topics.create(name=f"{topic}.checkpoints", config={"cleanup.policy": "delete"})
    topics.create(name=f"{topic}.centers", config={"cleanup.policy": "compact", "max.message.bytes": "1000"})
    result = streamclust("check", *settings)
    assert result.returncode == 2
    assert verdicts(result, "(?:output|records)") == ["FAIL", "FAIL", "ok", "FAIL"]
    for words in ("cleanup.policy=delete", "max.message.bytes=1000", "10 rejected as wrong_dimension", "--dim"):
        assert words in result.stdout


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_name_that_the_broker_refuses_is_a_wrong_setting(topics, topic, settings, command):
    topics.create(name=f"{topic}_centers")
    result = streamclust(command, *settings, *["--http", f"127.0.0.1:{free_port()}"] * (command == "run"))
    assert result.returncode == 2
    assert "collides" in result.stdout + result.stderr


def test_records_without_the_key_to_group_by_fail(topics, topic, settings):
    topics.produce(topic, [[1, 2]] * 10)
    result = streamclust("check", *settings, "--group-by", "@key")
    assert (result.returncode, verdicts(result, "records")) == (2, ["FAIL"])


def test_stored_state_is_judged_beside_a_running_replica(topics, topic, settings, start_daemon):
    topics.produce(topic, [*[[1, 2]] * 10, b"{"])
    daemon = start_daemon(*settings)
    daemon.wait_for_points(10)
    topics.wait_for_centers(f"{topic}.centers", points=10)

    same, changed = streamclust("check", *settings), streamclust("check", *settings, "--metric", "cosine")
    assert (same.returncode, verdicts(same, "(?:state|records)")) == (0, ["ok", "warn"])
    assert "10 points" in same.stdout
    assert (changed.returncode, verdicts(changed, "state")) == (2, ["FAIL"])
    assert "--metric euclidean" in changed.stdout
    assert daemon.stderr.count("Restored") == 1


def test_a_missing_topic_is_named(settings):
    result = streamclust("check", *settings, "--topic", "no-such-topic")
    assert (result.returncode, verdicts(result, "input")) == (2, ["FAIL"])
    assert "no-such-topic does not exist" in result.stdout


def test_an_address_where_nothing_listens_is_one_line():
    address = f"127.0.0.1:{free_port()}"
    result = streamclust("check", "--brokers", address, "--topic", "t", "-k", 2, "--dim", 2)
    assert (result.returncode, result.stderr) == (1, "")
    (line,) = result.stdout.splitlines()
    assert "No broker answers" in line
    assert address in line
