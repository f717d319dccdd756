//! `seldgen demo`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use seldgen_core::Result;
use seldgen_core::layout::TEST_FOLD;
use seldgen_core::recipe::Recipe;
use seldgen_metrics::{Missing, score_folders};
use seldgen_train::{DeviceName, Job, Model, Options, Predictor, Settings};
use serde_json::json;

use crate::live::Live;
use crate::output::Output;
use crate::{predict, report, score, synth, train};

/// Each fold has simulated rooms of its own, and the test fold has other takes of the sounds.
const SUBSETS: [(u8, &str, &str, u32); 2] = [
    (1, "dev-train-synth", "builtin:shoebox:20", 80),
    (TEST_FOLD, "dev-test-synth", "builtin:shoebox:5", 10),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seldgen demo --out demo")]
pub struct Arguments {
    /// The folder for the dataset, the run, the predictions and a page on them. A demo that was stopped goes on where it was
    #[arg(long, value_name = "DIR", default_value = "demo")]
    out: PathBuf,
    /// Set any key of the training recipe, such as schedule.epochs=5
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

pub fn run(Arguments { out, set }: Arguments, output: Output) -> Result<()> {
    let start = Instant::now();
    let settings = Settings::resolve(Path::new("demo"), &Recipe::overrides(&json!({}), &set)?)?;
    let [data, run, predictions, page] = ["data", "run", "predictions", "report"].map(|name| out.join(name));
    // Each stage shows the command that would do the same, since that is what a newcomer needs next.
    let show = |command: String| output.log(&format!("$ seldgen {command}"));

    for (fold, _, rirs, mixtures) in SUBSETS {
        show(format!(
            "synth --rirs {rirs} --clips builtin:demo --fold {fold} --mixtures {mixtures} --out {}",
            data.display()
        ));
        let keys = Recipe::from_fields(
            &json!({ "rirs": rirs, "clips": "builtin:demo", "fold": fold, "mixtures": mixtures }),
        )?;
        let options = seldgen_synth::Options { out: data.clone(), shard: None, dry_run: false };
        synth::render(synth::jobs(None, &[keys], &options)?, output)?;
    }

    let changes: String = set.iter().map(|assignment| format!(" --set {assignment}")).collect();
    show(format!("train demo --data {} --out {}{changes}", data.display(), run.display()));
    let device = DeviceName::Cpu;
    let options =
        Options { out: run.clone(), cache: None, device, pause_after: None, checkpoint_every: None };
    let job = Job::new(settings, std::slice::from_ref(&data), options)?;
    let trained = job.run(&Live::new(output, job.settings()))?;

    let test_audio = data.join("foa_dev").join(SUBSETS[1].1);
    show(format!("predict {} {} --out {}", run.display(), test_audio.display(), predictions.display()));
    predict::write(
        &Predictor::new(&Model::read(&run)?, &device.open()?),
        &[test_audio],
        &predictions,
        output,
    )?;

    show(format!("score --ref {} --pred {}", data.display(), predictions.display()));
    let options = seldgen_metrics::Options {
        rule: job.settings().rule(),
        missing: Missing::Error,
        columns: None,
        classes: None,
    };
    let scores = score_folders(&data, &predictions, &options)?;

    show(format!("report {} --out {}", run.display(), page.display()));
    let (page, _) = report::write(&run, &Default::default(), &page, output)?;
    let wall_s = start.elapsed().as_secs_f64();
    let (train, out) = (train::to_json(&trained, job.settings()), out.display().to_string());
    output.result(
        &json!({ "out": out, "train": train, "scores": scores.to_json(), "page": page, "wall_s": wall_s }),
        &format!(
            "In rooms and on takes that the network has not heard: {}\n\nAll is in {out}; took {wall_s:.0} s. To see and hear it, open {page}",
            score::tables(&scores)
        ),
    )
}
