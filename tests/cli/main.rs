//! The command as users run it, judged by the files that it writes.

mod audit;
mod augment;
#[cfg(feature = "train")]
mod averaging;
mod bad_input;
mod built_in;
mod catalogues;
mod clips;
mod directions;
#[cfg(unix)]
mod faults;
mod features;
#[cfg(feature = "train")]
mod fresh;
mod help;
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
mod mixing;
mod operation;
#[cfg(feature = "train")]
mod predict;
#[cfg(feature = "train")]
mod reproduce;
mod score;
mod slurm;
#[cfg(feature = "train")]
mod stored;
mod support;
#[cfg(feature = "train")]
mod train;
mod untidy;
