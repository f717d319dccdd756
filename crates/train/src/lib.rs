//! Training a network, and using it.
//!
//! [`Settings`] are a resolved recipe. A [`Job`] joins them with data and a run's folder. Every step depends only on
//! the seed, its number and the checkpointed state, so a stopped run goes on exactly. A [`Predictor`] runs a model.

mod checkpoint;
mod data;
mod evaluate;
mod features;
mod folder;
mod import;
mod job;
mod member;
mod muon;
mod optimiser;
mod predictor;
mod schedule;
mod settings;
mod thresholds;
mod trainer;

pub use checkpoint::{Epoch, Identity};
pub use data::{Overview, Part};
pub use features::Features;
pub use import::import;
pub use job::{Ending, Job, Options, Outcome};
pub use optimiser::Optimiser;
pub use predictor::Predictor;
pub use schedule::{Schedule, Shape};
pub use seldgen_dataset::{Protocol, Role};
pub use seldgen_models::{DeviceName, Model, Prediction};
pub use settings::Settings;
pub use trainer::{Event, Observer};
