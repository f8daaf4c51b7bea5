from prometheus_client.parser import text_string_to_metric_families

import texseg


def test_metrics_tell_of_throughput_failures_and_novelty(cli, archive, store, stripes, save):
    texseg.segment_archive(archive, store, method="hmt", shared=True, workers=0)
    save(archive / "strange.png", stripes((1, 5))[0])
    (archive / "empty.png").touch()
    texseg.segment_archive(archive, store, workers=0)
    status, output = cli("metrics", store)
    figures = {
        sample.labels.get("status", sample.name): sample.value
        for family in text_string_to_metric_families(output)
        for sample in family.samples
    }
    assert status == 0 and (figures["done"], figures["failed"], figures["pending"]) == (4, 1, 0)
    assert figures["texseg_pixels"] == 4 * 128 * 256 and figures["texseg_running"] == 0
    assert 0 < figures["texseg_pixels_per_second"] <= 4 * 128 * 256 / 60
    assert figures["texseg_novelty_max"] == texseg.open_catalog(store).novelty["strange.png"] > 0


def test_a_path_with_no_store_is_refused(cli, store):
    status, output = cli("metrics", store)
    assert status == 2 and "no texseg store" in output
