//! `seldgen reproduce`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{FRAME, Studio, count, noise, write_wav};
use crate::train::{TINY, start, with_data};

const TABLES: [&str; 6] =
    ["dst-table3", "dst-table4", "dst-table5", "cst-table3", "cst-table4", "cst-table5"];

fn rows(table: &Value) -> &[Value] {
    table["rows"].as_array().unwrap()
}

/// What the papers and their code give a row, going by its label in `paper-tables.csv`.
fn assert_is_the_papers(row: &Value, paper: &str, table: &str, label: &str, dataset: &str) {
    let (recipe, has) = (&row["recipe"], |word: &str| label.to_lowercase().contains(word));
    let (model, schedule) = (&recipe["model"], &recipe["schedule"]);
    let (is_submission, is_single) = (has("submission"), has("single") || has("submission"));
    let is_of_the_report = paper == "dst" || table == "5" && has("dst");
    let bins = [8, 32, 64].into_iter().find(|bins| has(&format!("f'={bins} "))).unwrap_or(16);
    // The parameters with multi-ACCDOA, the batch, the epochs, the rate's shape, and the epoch where it starts to fall.
    let (parameters, batch, epochs, shape, fall) = match (has("dca "), has("ule"), has("cmt")) {
        _ if has("baseline") => (if has("2022") { 604_533 } else { 737_141 }, 128, 100, "constant", None),
        _ if has("resnet") => (11_636_077, 32, 500, "three-stage-exponential", Some(350.0)),
        _ if has("einv2") => (85_288_432, 32, 80, "drop", Some(65.0)),
        _ if is_of_the_report => {
            let parameters = [(8, 229_749), (16, 299_381), (32, 438_645), (64, 717_173)]
                .into_iter()
                .find(|it| it.0 == bins);
            (parameters.unwrap().1, 128, if has("700") { 700 } else { 500 }, "constant", None)
        }
        (true, _, cmt) => (if cmt { 1_268_597 } else { 1_193_461 }, 32, 500, "three-stage", Some(150.0)),
        (_, true, cmt) => (if cmt { 391_733 } else { 316_597 }, 32, 500, "three-stage", Some(200.0)),
        (.., cmt) => (if cmt { 374_517 } else { 299_381 }, 32, 500, "three-stage", Some(200.0)),
    };
    let (features, output, rate, optimiser) = match has("einv2") {
        true => (
            "einv2",
            "trackwise",
            3e-4,
            json!({ "weight_decay": 0.01, "amsgrad": true, "muon": false, "clip_norm": null, "average_steps": null }),
        ),
        false => {
            let output = if is_single { "accdoa" } else { "multi-accdoa" };
            (
                "logmel-iv",
                output,
                1e-3,
                json!({ "weight_decay": 0.0, "amsgrad": false, "muon": false, "clip_norm": null, "average_steps": null }),
            )
        }
    };
    let mut data = vec![dataset[..8].to_lowercase(), "synthetic".into()];
    data.splice(..0, (has("external") || is_submission).then(|| "external".into()));
    let augmentations =
        ["channel_swap", "frameshift", "time_masking", "mixup", "frequency_shift", "frequency_masking"];
    let is_augmented = has("+aug") || is_submission;
    assert_eq!(
        json!([
            [row["parameters"], recipe["batch"], schedule["epochs"], schedule["shape"], schedule["rate"]],
            [
                recipe["features"],
                recipe["output"],
                recipe["optimiser"],
                recipe["protocol"]["kind"],
                row["data"]
            ],
            augmentations.map(|name| recipe["augment"][name]["probability"].as_f64().unwrap() > 0.0),
            [recipe["seed"] != 0, !row["continues"].is_null(), row["changes"] == json!([])],
        ]),
        json!([
            [parameters - if is_single { 10_062 } else { 0 }, batch, epochs, shape, rate],
            [features, output, optimiser, "papers", data],
            [is_augmented, is_augmented, is_augmented, is_augmented, false, false],
            [has("other initialisation"), has("continued"), true],
        ]),
        "{label}"
    );
    assert!(
        fall.is_none_or(|epoch| epoch == schedule["hold_share"].as_f64().unwrap() * f64::from(epochs)),
        "{label}"
    );
    let pooling = ["middle", "end"].into_iter().find(|word| label.ends_with(word)).unwrap_or("front");
    assert!(has("baseline") || has("einv2") || model["pooling"] == pooling, "{label}");
    assert!(model["kind"] != "divided" || model["initialisation"] == "he-glorot", "{label}");
}

#[test]
fn all_39_rows_are_the_papers() {
    let (studio, mut ours) = (Studio::empty(), Vec::new());
    for name in TABLES {
        ours.extend(
            rows(&studio.run(&format!("reproduce {name} --dry-run"))).iter().map(|row| (name, row.clone())),
        );
    }
    let published: Vec<Vec<&str>> =
        include_str!("../data/paper-tables.csv").lines().map(|row| row.split(',').collect()).collect();
    assert!(ours.len() == 39 && published.len() == 40 && studio.tree("").is_empty());
    for ((name, row), cells) in ours.iter().zip(&published[1..]) {
        assert_eq!(*name, format!("{}-table{}", &cells[0][..3], cells[1]));
        assert_is_the_papers(row, cells[0], cells[1], cells[2], cells[3]);
        for (metric, score) in published[0].iter().zip(cells).skip(4) {
            let factor = if ["F", "LR"].contains(metric) { 100.0 } else { 1.0 };
            assert!(
                (factor * row["published"][metric].as_f64().unwrap() - score.parse::<f64>().unwrap()).abs()
                    < 1e-9
            );
        }
    }
    // Rows are one run exactly where the papers print one score twice.
    for (a, b) in ours.iter().flat_map(|(_, a)| ours.iter().map(move |(_, b)| (a, b))) {
        assert_eq!(
            (&a["recipe"], &a["data"]) == (&b["recipe"], &b["data"]),
            a["published"]["SELD"] == b["published"]["SELD"]
        );
    }
}

/// A recording of noise in `folders`, which are for audio and for labels. No two have the same samples.
fn record(studio: &Studio, folders: [&str; 2], stem: &str, frames: usize) {
    let seed = format!("{}{stem}", folders[0])
        .bytes()
        .fold(0u64, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
    let channels = [0, 1, 2, 3].map(|channel| noise(seed ^ channel, frames * FRAME, 0.1));
    write_wav(&studio.path(&format!("{}/{stem}.wav", folders[0])), &channels, 24_000);
    let labels: String =
        (0..frames).map(|frame| format!("{frame},{},1,{},10\n", frame / 8 % 13, frame % 180)).collect();
    studio.write(&format!("{}/{stem}.csv", folders[1]), labels);
}

/// STARSS's four subsets, with so many recordings each.
fn starss(studio: &Studio, root: &str, counts: [usize; 4], frames: usize) {
    let subsets = [("train-sony", 3, 21), ("train-tau", 3, 4), ("test-sony", 4, 23), ("test-tau", 4, 2)];
    for ((subset, fold, room), mix) in
        subsets.into_iter().zip(counts).flat_map(|(it, count)| (1..=count).map(move |mix| (it, mix)))
    {
        let [audio, labels] = ["foa_dev", "metadata_dev"].map(|kind| format!("{root}/{kind}/dev-{subset}"));
        record(studio, [&audio, &labels], &format!("fold{fold}_room{room}_mix{mix:03}"), frames);
    }
}

fn synthetic(studio: &Studio, counts: [usize; 2], frames: usize) {
    for (fold, mix) in (1..).zip(counts).flat_map(|(fold, count)| (1..=count).map(move |mix| (fold, mix))) {
        record(studio, ["synth/foa", "synth/metadata"], &format!("fold{fold}_room1_mix{mix:03}"), frames);
    }
}

#[test]
fn every_row_trains_on_a_miniature_and_equal_rows_train_once() {
    let studio = Studio::new();
    starss(&studio, "22", [1; 4], 50);
    starss(&studio, "23", [1, 2, 1, 1], 50);
    synthetic(&studio, [1, 1], 50);
    studio.clips("sounds", &["music", "knock", "bell"]);
    let command = |name: &str| {
        format!(
            "reproduce {name} --data starss22=22 starss23=23 synthetic=synth --rirs TAU --clips sounds --other-data \
             --set synth.mixtures=2 --set synth.duration=6 --set synth.split=all --batch 2 --set schedule.steps=3 --out out"
        )
    };
    let tables = TABLES.map(|name| studio.run(&command(name)));
    assert_eq!(tables.each_ref().map(|table| count(&table["trained"])), [8, 6, 2, 9, 4, 2]);
    let folders: BTreeSet<_> =
        tables.iter().flat_map(rows).map(|row| row["runs"][0]["folder"].as_str().unwrap()).collect();
    assert!(folders.len() == 31 && fs::read_dir(studio.path("out/runs")).unwrap().count() == 31);
    for (name, table) in TABLES.iter().zip(&tables) {
        let [markdown, csv, latex] =
            ["md", "csv", "tex"].map(|extension| studio.read(&format!("out/{name}.{extension}")));
        for phrase in [
            "not the paper's experiment",
            "3 steps",
            "batch is 2",
            "synthetic has 1 recording in fold1 instead of 900",
        ] {
            assert!(markdown.contains(phrase) && latex.contains(phrase), "{name}: {phrase}");
        }
        for (row, line) in rows(table).iter().zip(csv.lines().skip(1)) {
            let (run, published) = (&row["runs"][0], row["published"]["SELD"].as_f64().unwrap());
            let own = |file: &str| studio.read(&format!("out/{}/{file}", run["folder"].as_str().unwrap()));
            let scores: Value = serde_json::from_str(&own("scores.json")).unwrap();
            assert_eq!(run["best"]["scores"], scores["macro"]["scores"]);
            let [best, last] = ["best", "last"].map(|which| run[which]["scores"]["SELD"].as_f64().unwrap());
            assert!(best <= last && own("metrics.csv").ends_with(&format!(",{last},test,papers\n")));
            let side_by_side = |text: &str, bar: &str| {
                let cells = text.split(bar).map(str::trim).collect::<Vec<_>>().join(" ");
                cells.contains(&format!("{published:.4} {best:.4} {last:.4}"))
            };
            assert!(side_by_side(&markdown, "|") && side_by_side(&latex, "&"), "{name}: {}", row["name"]);
            assert!(line.contains(&format!(",false,papers,1,0,{published},")));
        }
    }
    let before = studio.tree("out/data");
    assert!(studio.run(&command("dst-table5"))["trained"] == 0 && before == studio.tree("out/data"));
    assert!(tables[2]["warning"].as_str().unwrap().contains("for external, --rirs lacks rirs_02_gym.mat"));
}

#[test]
fn missing_data_stops_it_at_once_and_whole_data_does_not() {
    let studio = Studio::empty();
    starss(&studio, "23", [40, 50, 30, 48], 1);
    let (table, both) =
        ("reproduce cst-table5 --rows cst-front --out out", "--data starss23=23 synthetic=synth");
    let to_get = ["synthetic is missing", "zenodo.6406873", "--data synthetic=DIR", "--other-data"];
    studio.refuses(&format!("{table} --data starss23=23"), 1, &to_get);
    synthetic(&studio, [900, 299], 1);
    studio.write("synth/metadata/fold2_room1_mix300.csv", "");
    studio.refuses(
        &format!("{table} {both}"),
        1,
        &["synthetic has 299 recordings in fold2 instead of 300", "no audio for fold2_room1_mix300"],
    );
    record(&studio, ["synth/foa", "synth/metadata"], "fold2_room1_mix300", 32 * 50);
    assert!(studio.run(&format!("{table} {both} --dry-run"))["warning"].is_null());

    studio.refuses(
        "reproduce cst-table3 --out out --data starss22=23 synthetic=synth",
        1,
        &["90 recordings in fold3 instead of 67", "as starss23 has"],
    );
    studio.refuses(
        &format!("reproduce dst-table3 --out out {both} --other-data"),
        1,
        &["external is missing", "zenodo.6408611", "--rows"],
    );
    studio.refuses(&format!("{table} {both} --rows dst"), 1, &["row dst", "too few for a batch of 128"]);
    studio.refuses(&format!("{table} {both} --rows nine"), 2, &["no row `nine`", "cst-middle"]);
    studio.refuses(&format!("{table} {both} stars=23"), 2, &["no set `stars`"]);

    // As the official baselines want it.
    fs::rename(studio.path("synth/foa"), studio.path("23/foa_dev/synth")).unwrap();
    fs::rename(studio.path("synth/metadata"), studio.path("23/metadata_dev/synth")).unwrap();
    studio.refuses(&format!("{table} --data starss23=23"), 1, &["as if synthetic lay in the same folder"]);
    assert!(studio.run(&format!("{table} --data starss23=23 synthetic=./23 --dry-run"))["warning"].is_null());
    studio.write("23/seldgen/synth/inputs.toml", "");
    studio.refuses(&format!("{table} --data starss23=23 synthetic=23"), 1, &["was made by seldgen"]);
}

const OWN: &str = "reproduce own.toml --data mine=data";

fn with_table(rows: &str) -> Studio {
    let studio = with_data();
    studio.write("tiny.toml", TINY.replace("three-stage", "constant"));
    studio.write("own.toml", format!("base = 'tiny.toml'\ndata = 'mine'\n{rows}"));
    studio
}

const CONTINUED: &str = "protocol = 'papers'\n[[row]]\nname = 'long'\ncontinues = 'short'\nschedule.epochs = 5\n[[row]]\nname = 'short'\n";

#[test]
fn a_row_continues_another_and_ends_as_one_run_would() {
    let studio = with_table(CONTINUED);
    let output = studio.command(&format!("{OWN} --rows 1 --out out")).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("going on from step 15, and making the run longer")
    );
    for (name, epochs) in [("long", 5), ("short", 3)] {
        studio.run(&format!(
            "train tiny.toml --data data --set protocol=papers --epochs {epochs} --out {name}"
        ));
        assert!(
            studio.tree(name)["model.safetensors"]
                == studio.tree(&format!("out/runs/own.{name}.seed0"))["model.safetensors"]
        );
        assert_eq!(
            studio.read(&format!("{name}/metrics.csv")),
            studio.read(&format!("out/runs/own.{name}.seed0/metrics.csv"))
        );
    }
    // A shorter trial keeps the rows apart, and leaves the real runs alone.
    let before = studio.tree("out/runs/own.long.seed0");
    let trial = studio.run(&format!("{OWN} --epochs 1 --out out"));
    assert!(
        trial["rows"][0]["runs"][0]["last"]["epoch"] == 2 && before == studio.tree("out/runs/own.long.seed0")
    );
    assert!(
        studio.read("out/own.changed.md").contains("not the experiment")
            && !studio.read("out/own.md").contains("not the")
    );
    studio.run(&format!("{OWN} --epochs 2 --rows short --out out"));
    assert!(studio.read("out/own.changed.earlier1.md").contains("1 epoch, not"));
    // A record that was lost is written again from its run.
    fs::remove_file(studio.path("out/runs/own.long.seed0/row.json")).unwrap();
    assert!(
        studio.run(&format!("{OWN} --out out"))["trained"] == 1
            && before == studio.tree("out/runs/own.long.seed0")
    );
}

#[test]
#[cfg(unix)]
fn an_interrupted_table_goes_on_to_the_same_result() {
    let studio = with_table(&CONTINUED.replace("= 5", "= 40"));
    studio.run(&format!("{OWN} --out whole"));
    // The second run of a process must catch the signal as the first does.
    let mut child = start(&studio, &format!("{OWN} --out broken"), "epoch 4,");
    assert!(Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(studio.read("broken/own.md").contains("no finished run on the given data in row 1."));
    assert_eq!(studio.run(&format!("{OWN} --out broken"))["trained"], 1);
    assert!(studio.tree("whole") == studio.tree("broken"));
}

#[test]
fn seeds_give_intervals_and_text_stays_text() {
    let label = r"=1+1 | <b>50%</b> & \x_{y}";
    let studio = with_table(&format!(
        "[[row]]\nname = 'a'\nlabel = '{label}'\n[[row]]\nname = 'b'\nseed = 10\npublished.SELD = 99\n\
         [[row]]\nname = 'wild'\nschedule.rate = 1e30\n[[row]]\nname = 'after'\nmodel.cmt = false\n"
    ));
    let table = studio.run(&format!("{OWN} --seeds 3 --rows a,b --out out"));
    let scores: Vec<f64> = (0..3)
        .map(|seed| table["rows"][0]["runs"][seed]["best"]["scores"]["SELD"].as_f64().unwrap())
        .collect();
    let mean = scores.iter().sum::<f64>() / 3.0;
    let margin = 4.302_653 * (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    let (markdown, csv) = (studio.read("out/own.md"), studio.read("out/own.csv"));
    assert!(table["trained"] == 6 && margin > 0.0 && markdown.contains(&format!("{mean:.4} ± {margin:.4}")));
    let second = markdown.lines().find(|line| line.starts_with("| 2 |")).unwrap();
    assert!(
        second.matches('≈').count() == 1 && second.contains(" -9") && second.contains("from #1"),
        "{second}"
    );
    assert!(
        markdown.contains(r"=1+1 \| \<b\>50%\</b\> \& \\x\_{y}")
            && csv.contains(&format!("a,'{label},true,honest,3,"))
    );
    assert!(studio.read("out/own.tex").contains(r"=1+1 $|$ $<$b$>$50\%$<$/b$>$ \& \textbackslash{}x\_\{y\}"));

    // A row that fails holds up no other, and rows that are not picked stay in the table.
    let output = studio.command(&format!("{OWN} --rows wild,after --out out")).output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("row wild, seed 0: the")
    );
    assert!(studio.read("out/own.md").contains("no finished run on the given data in row 3."));
    assert!(studio.read("out/own.md").contains(&format!("{mean:.4} ± {margin:.4}")));
    studio.run(&format!("{OWN} --seeds 2 --rows a --out out"));
    assert!(studio.read("out/own.md").contains("Some seeds of row 4 are unfinished"));
}

#[test]
fn a_synthesised_set_is_found_again_and_a_trial_never_passes_for_it() {
    let studio = with_table(
        "[sets.more]\nsynth = 'more.toml'\nfiles.fold2 = 2\n[[row]]\nname = 'a'\nextra_data = 'more'\n",
    );
    studio.write("more.toml", "fold = 2\nmixtures = 2\nduration = 6");
    let run = |words: &str| studio.run(&format!("{OWN} --out out {words}"));
    let trial = run("--rirs ring --clips clips --set synth.mixtures=3 --set synth.duration=7");
    assert!(trial["warning"].as_str().unwrap().contains("for more, mixtures is 3, not 2"));
    studio.refuses(&format!("{OWN} --out out"), 1, &["more is missing"]);
    let made = fs::read_dir(studio.path("out/data")).unwrap().next().unwrap().unwrap().file_name();
    studio.refuses(
        &format!("{OWN} more=out/data/{} --out out", made.display()),
        1,
        &["3 recordings in fold2 instead of 2", "duration is 7.0, not 6.0"],
    );

    let real = run("--rirs ring --clips clips");
    assert!(real["trained"] == 1 && real["warning"].is_null() && run("")["rows"] == real["rows"]);
    studio.write("more.toml", "fold = 2\nmixtures = 1\nduration = 6");
    studio.refuses(
        &format!("{OWN} --out out --rirs ring --clips clips"),
        1,
        &["more mixtures than its recipe"],
    );
    studio.write("data/metadata_dev/dev-test-synth/fold4_room1_mix00001_dev-test-synth.csv", "1,2,x");
    studio.refuses(
        &format!("{OWN} --out new --rirs ring --clips clips --dry-run"),
        1,
        &["mix00001_dev-test-synth.csv"],
    );
}

#[test]
fn a_faulty_table_is_refused_by_name() {
    let studio = Studio::empty();
    for (rows, phrase) in [
        ("", "is not a table"),
        ("[[row]]\nlabel = 'a'", "row 1: missing field `name`"),
        ("[[row]]\nname = '../a'", "must start with a letter"),
        ("[[row]]\nname = 'a'\n[[row]]\nname = 'A'", "the same name"),
        ("[[row]]\nname = 'a'\nbach = 3", "row a: unknown field `bach`"),
        ("[[row]]\nname = 'a'\nversus = 'b'", "no other row's name"),
        ("[[row]]\nname = 'a'\ncontinues = 'b'\n[[row]]\nname = 'b'\ncontinues = 'a'", "be longer"),
        ("[[row]]\nname = 'a'\n[[row]]\nname = 'b'\noutput = 'multi-accdoa-distance'", "another rule"),
        ("[[row]]\nname = 'a'\npublished.F = 0.42", "per cent"),
        ("[[row]]\nname = 'a'\nlable = 'b'", "or in a row `name`, `label`"),
        ("[sets.yours]\n[[row]]\nname = 'a'", "no row trains on"),
    ] {
        studio.write("own.toml", format!("data = 'mine'\n{rows}"));
        studio.refuses("reproduce own.toml --dry-run", 1, &["own.toml", phrase]);
    }
}
