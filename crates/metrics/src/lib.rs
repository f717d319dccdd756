//! The scorers of DCASE's SELD task, with the official arithmetic and its quirks.
//!
//! [`Counts::of`] compares one recording's labels. Counts add up over recordings, and a [`Report`] turns them into
//! scores with intervals. [`score_folders`] does all of that for files, and [`score`] also for rows in memory.

mod counts;
mod folders;
mod jackknife;
mod labels;
mod outcome;
mod report;
mod scores;

pub use counts::{ClassCounts, Counts, Rule};
pub use folders::{Missing, Options, score, score_folders};
pub use labels::Labels;
pub use outcome::Outcome;
pub use report::{Estimate, Report};
pub use scores::{Metric, best_epoch};
