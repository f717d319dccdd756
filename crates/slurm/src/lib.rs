//! Handing resumable work to Slurm.
//!
//! Work comes in [`Stage`]s of [`Task`]s, whose files say whether they are finished. A [`Cluster`] submits those that
//! are neither finished nor queued, as a job array for each stage, and leaves all scheduling to Slurm.

mod cluster;
mod queue;
mod record;
mod script;
mod work;

pub use cluster::{Cluster, Request, Status, Submission};
pub use script::Array;
pub use work::{Stage, Task};
