//! `seldgen train`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use seldgen_core::recipe::Recipe;
use seldgen_core::{Result, names};
use seldgen_train::{DeviceName, Ending, Epoch, Job, Model, Options, Outcome, Overview, Settings};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::live::{Live, describe_epoch, describe_protocol};
use crate::output::Output;
use crate::score;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  seldgen train cst-former --data STARSS23 synthetic --out run\n  \
 seldgen train dst --data data --out run --epochs 50 --set augment=dst\n  \
 seldgen train best --rirs TAU-SRIR_DB --clips FSD50K --data STARSS23 --out run")]
pub struct Arguments {
    /// A TOML file, or baseline-2022, baseline-2023, baseline-2024, dst, dst-report, cst-former-front, cst-former,
    /// resnet-conformer, einv2 or best
    recipe: PathBuf,
    /// Datasets with audio and labels. Fold 4 is the test fold; the others are trained on
    #[arg(long, num_args = 1.., value_name = "DIR")]
    data: Vec<PathBuf>,
    /// The run's folder. A run that was stopped goes on where it was
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Set any key of the recipe, such as schedule.rate=3e-4
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    keys: Keys,
    /// Start from the weights and statistics of a model file or run
    #[arg(long, value_name = "MODEL")]
    start_from: Option<PathBuf>,
    /// Pause after step N, with the current weights as the model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    #[command(flatten)]
    machine: Machine,
    /// Check the inputs and show the run's data, parameters and steps, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    fresh: FreshKeys,
}

/// The flags that are keys of the recipe's `fresh` table.
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Fresh mixtures at every step")]
struct FreshKeys {
    /// Room responses, as for `synth`
    #[arg(long, num_args = 1.., value_name = "SRC")]
    rirs: Option<Vec<PathBuf>>,
    /// How their channels are stored; one value, or one for each source
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    rir_format: Option<Vec<String>>,
    /// The rooms to use, by name [default: all that are not held out]
    #[arg(long, num_args = 1.., value_name = "NAME")]
    rooms: Option<Vec<String>>,
    /// Labelled clips, as for `synth`
    #[arg(long, num_args = 1.., value_name = "SRC")]
    clips: Option<Vec<PathBuf>>,
    /// The split to take clips from [default: train]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
}

/// The flags that only this command has, as a layer of the recipe.
#[derive(Serialize)]
struct OwnKeys {
    start_from: Option<PathBuf>,
    fresh: Option<Recipe>,
}

/// The flags that say how runs take place, but not what they compute.
#[derive(clap::Args)]
pub struct Machine {
    /// cpu, or with their Cargo features tch-cpu, tch-cuda:N, wgpu or cuda:N
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
    /// The folder for features, which runs may share [default: `cache` in --out]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The time between checkpoints [default: 60, or longer if saving is slow]
    #[arg(long, value_name = "SECONDS")]
    checkpoint_every: Option<u64>,
}

impl Machine {
    pub fn options(self, out: PathBuf) -> Options {
        let Self { device, cache, checkpoint_every } = self;
        Options {
            out,
            cache,
            device,
            pause_after: None,
            checkpoint_every: checkpoint_every.map(Duration::from_secs),
        }
    }
}

/// The flags that are keys of the recipe. One that is not given is left out of it.
#[derive(clap::Args, Serialize)]
pub struct Keys {
    /// The root of all random draws [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    /// The examples of 5 s in a step [default: the recipe's]
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    #[command(flatten)]
    schedule: ScheduleKeys,
    /// `starss`, a class map, a comma list or a number [default: the data's if seldgen made it, else starss]
    #[arg(long, value_name = "CLASSES")]
    classes: Option<String>,
}

#[derive(clap::Args, Serialize)]
struct ScheduleKeys {
    /// The passes over the training data [default: the recipe's]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments { recipe, data, out, set, keys, start_from, steps, machine, dry_run, fresh } = arguments;
    let start = Instant::now();
    let own = OwnKeys { start_from, fresh: Some(Recipe::from_fields(&fresh)?).filter(|it| !it.0.is_empty()) };
    let settings = Settings::resolve(
        &recipe,
        &[vec![Recipe::from_fields(&own)?], Recipe::overrides(&keys, &set)?].concat(),
    )?;
    let job = Job::new(settings, &data, Options { pause_after: steps, ..machine.options(out.clone()) })?;
    let settings = job.settings();
    if dry_run {
        let overview = job.overview()?;
        overview.notices.iter().for_each(|notice| output.notice(notice));
        let mut document = json!(overview);
        document["dry_run"] = true.into();
        document["recipe"] = json!(settings);
        let protocol = describe_protocol(settings.protocol);
        return output.result(
            &document,
            &format!("{}\n{protocol}\ndry run: nothing was written", describe_overview(&overview)),
        );
    }
    let outcome = job.run(&Live::new(output, settings))?;
    let (model, wall_s) = (out.join(Model::FILE_NAME).display().to_string(), start.elapsed().as_secs_f64());
    if let Ending::Finished(Some(scores)) = &outcome.ending {
        scores.notices.iter().for_each(|notice| output.notice(notice));
    }
    let mut document = to_json(&outcome, settings);
    (document["model"], document["wall_s"]) = (model.clone().into(), wall_s.into());
    output.result(&document, &describe(&outcome, settings, &model, wall_s))
}

pub fn to_json(outcome: &Outcome, settings: &Settings) -> Value {
    let epoch = |epoch: &Epoch| {
        let named = settings.rule().metrics().iter().zip(&epoch.scores);
        let mut document = json!(epoch);
        document["scores"] =
            named.map(|(metric, score)| (metric.name().into(), json!(score))).collect::<Map<_, _>>().into();
        document["scored_on"] = settings.protocol.chooses_epoch().name().into();
        document
    };
    let mut document = json!(outcome.overview);
    document["resumed_from_step"] = json!(outcome.resumed_from_step);
    document["kernels"] = outcome.kernels.into();
    document["step"] = outcome.step.into();
    document["finished"] = matches!(outcome.ending, Ending::Finished(_)).into();
    document["examples_per_second"] = json!(outcome.examples_per_second);
    document["best_epoch"] = json!(outcome.best.as_ref().map(epoch));
    document["last_epoch"] = json!(outcome.last.as_ref().map(epoch));
    document["test"] =
        if let Ending::Finished(Some(scores)) = &outcome.ending { scores.to_json() } else { Value::Null };
    document
}

pub fn describe_overview(
    Overview { parts, classes, parameters, batch, fresh, fresh_rooms, steps_per_epoch, total_steps, .. }: &Overview,
) -> String {
    let width = parts.iter().map(|part| part.data.chars().count()).fold("data".len(), usize::max);
    let mut lines = vec![format!("{:width$}  fold  role         files    hours", "data")];
    for part in parts {
        let fold = part.fold.map_or("-".into(), |fold| fold.to_string());
        lines.push(format!(
            "{:width$}  {fold:>4}  {:10} {:7} {:8.2}",
            part.data, part.role, part.files, part.hours
        ));
    }
    if parts.is_empty() {
        lines.clear();
    }
    lines.extend((*fresh > 0).then(|| {
        format!("fresh mixtures in {} give {fresh} of each batch", names::count(*fresh_rooms, "room"))
    }));
    let steps = names::count(*total_steps as usize, "step");
    lines.push(format!("classes: {}", names::list(classes)));
    lines.push(format!(
        "{parameters} parameters; {steps} with a batch of {batch}, {steps_per_epoch} in an epoch"
    ));
    lines.join("\n")
}

fn describe(outcome: &Outcome, settings: &Settings, model: &str, wall_s: f64) -> String {
    let Outcome { overview, step, examples_per_second, last, best, ending, .. } = outcome;
    let speed =
        examples_per_second.map_or(String::new(), |speed| format!(", at {speed:.1} examples a second"));
    let mut lines =
        vec![format!("{step} of {} steps are done; took {wall_s:.0} s{speed}", overview.total_steps)];
    for (title, epoch) in [("best", best), ("last", last)] {
        lines.extend(epoch.as_ref().map(|epoch| format!("{title}: {}", describe_epoch(epoch, settings))));
    }
    lines.push(match (ending, best) {
        (Ending::Paused, _) => {
            format!("{model} has the current weights. Without --steps, the command goes on from here")
        }
        (_, Some(_)) => format!("{model} has the weights of the best epoch"),
        (_, None) => format!("{model} has the weights of the last step"),
    });
    match ending {
        Ending::Finished(Some(scores)) => {
            lines.push(format!(
                "\nThe test fold, under the {}\n{}",
                describe_protocol(settings.protocol),
                score::tables(scores)
            ));
        }
        Ending::Finished(None) => lines.push("the data has no fold 4 to test on".into()),
        Ending::Paused => {}
    }
    lines.join("\n")
}
