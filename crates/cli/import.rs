//! `seldgen import`.

use std::path::{Path, PathBuf};

use seldgen_core::recipe::Recipe;
use seldgen_core::staging::Staging;
use seldgen_core::{Error, Result};
use seldgen_train::Settings;
use serde::Serialize;
use serde_json::json;

use crate::output::Output;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  seldgen import model.h5 --model baseline-2024 --stats mean-std.npy --out model.safetensors"
)]
pub struct Arguments {
    /// A state dict: .safetensors, or what torch.save wrote under any name
    weights: PathBuf,
    /// The recipe with its network, features and output: a TOML file or a built-in name
    #[arg(long, value_name = "RECIPE")]
    model: PathBuf,
    /// What its features were standardised with: .npy of [mean and deviation, channel, bin]
    #[arg(long, value_name = "FILE")]
    stats: PathBuf,
    /// The model file to make
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Set any key of the recipe, such as features=logmel-gcc
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    keys: Keys,
}

#[derive(clap::Args, Serialize)]
struct Keys {
    /// `starss`, a class map, a comma list or a number [default: the recipe's, else starss]
    #[arg(long, value_name = "CLASSES")]
    classes: Option<String>,
}

pub fn run(Arguments { weights, model, stats, out, set, keys }: Arguments, output: Output) -> Result<()> {
    let settings = Settings::resolve(&model, &Recipe::overrides(&keys, &set)?)?;
    let model = seldgen_train::import(&weights, &settings, &stats)?;
    // It could be the weights themselves, or days of training.
    if out.exists()
        && !seldgen_train::Model::read(&out)
            .is_ok_and(|there| out.is_file() && there.weights == model.weights)
    {
        return Err(Error::input(&out, "already exists: remove it, or choose another --out"));
    }
    let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    model.write(&Staging::new(folder)?, &out)?;
    let (out, parameters) = (out.display().to_string(), model.weights.trained.len());
    output.result(
        &json!({ "out": out, "parameters": parameters, "classes": model.classes }),
        &format!("{out} has {parameters} parameters, for {} classes", model.classes.len()),
    )
}
