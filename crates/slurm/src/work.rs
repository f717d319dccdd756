//! What there is to do.

/// One job's work. It must be safe to stop at any time, and go on when it is started again.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// What it is shown as.
    pub name: String,
    /// The last word of its command.
    pub argument: String,
    /// Follows from what it computes, so that any command that needs it finds its job.
    pub key: u64,
    /// The keys of the tasks, in earlier stages, that must end first.
    pub needs: Vec<u64>,
    /// Whether its files are all there.
    pub is_finished: bool,
    /// How far it has come, or what it gave.
    pub progress: String,
}

/// Tasks that can run side by side.
#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// A word, for the names of jobs, scripts and logs.
    pub name: &'static str,
    /// Its tasks.
    pub tasks: Vec<Task>,
    /// Whether the tasks that need one of these still start if it fails.
    pub may_fail: bool,
    /// Options of `sbatch` that only its jobs get.
    pub options: Vec<String>,
}
