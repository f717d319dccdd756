//! Submitting what is neither finished nor queued.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use seldgen_core::seed::Seed;
use seldgen_core::staging::{Staging, lock_folder};
use seldgen_core::{AtPath, Error, Result, files};
use serde::Serialize;

use crate::queue::{self, State};
use crate::record::{Job, Record};
use crate::script::{self, Array};
use crate::work::{Stage, Task};

/// Below the output folder, with scripts and logs.
const FOLDER: &str = "slurm";
/// Slurm's default limit.
const MAX_ARRAY_TASKS: usize = 1000;
/// How long before its time limit a job goes back to the queue. Slurm may signal up to a minute earlier.
const WARNING_S: u32 = 60;

/// How jobs are submitted.
#[derive(Clone, Debug)]
pub struct Request {
    /// What each job runs in the working directory, before its task's argument.
    pub command: Vec<String>,
    /// Options of `sbatch`.
    pub options: Vec<String>,
    /// The most tasks of an array that run at one time.
    pub at_once: Option<u32>,
    /// Submits and writes nothing.
    pub dry_run: bool,
}

/// Where a task stands.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Its stage's name.
    pub stage: &'static str,
    /// Its name.
    pub task: String,
    /// `finished`, `submitted`, `to submit` in a dry run, or what Slurm says of its job.
    pub state: String,
    /// See [`Task::progress`].
    pub progress: String,
    /// Its job's id.
    pub job: Option<String>,
    /// Its job's log, unless the user's options sent that elsewhere.
    pub log: Option<String>,
    /// How an earlier job of it ended, and that job's log.
    pub earlier: Option<String>,
}

/// What was submitted, and where every task stands.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Submission {
    /// The new arrays.
    pub arrays: Vec<Array>,
    /// Every task.
    pub tasks: Vec<Status>,
}

/// The jobs of one output folder.
pub struct Cluster {
    request: Request,
    /// As it was given, for messages.
    shown_folder: PathBuf,
    folder: PathBuf,
    record: Record,
    states: HashMap<String, State>,
    /// There is none in a dry run.
    staging: Option<Staging>,
    _turn: Option<File>,
}

/// An unfinished task's job, for the tasks that need it.
struct Awaited {
    job: Job,
    may_fail: bool,
    is_new: bool,
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::input(path, "is not UTF-8, which the paths of a job must be"))
}

impl Cluster {
    /// Looks at the queue. Do that before looking at the tasks' files, or one that ends in between is submitted again.
    pub fn open(out: &Path, request: Request) -> Result<Self> {
        script::refuse_own_options(&request.options)?;
        let shown_folder = out.join(FOLDER);
        let folder = files::true_place(&shown_folder);
        if text(&folder)?.contains('\\') {
            return Err(Error::input(
                out,
                "has a backslash in its whole path, which Slurm cannot write logs to",
            ));
        }
        let staging = (!request.dry_run).then(|| Staging::new(&shown_folder)).transpose()?;
        let (_turn, record) = (lock_folder(&folder), Record::read(&folder)?);
        let states = if record.jobs.is_empty() { HashMap::new() } else { queue::jobs_in(&folder)? };
        Ok(Self { request, shown_folder, folder, record, states, staging, _turn })
    }

    /// Whether the task with this key has a job that runs or will run.
    pub fn is_queued(&self, key: u64) -> bool {
        self.state(key).is_some_and(|state| !state.has_ended())
    }

    fn state(&self, key: u64) -> Option<&State> {
        self.states.get(&self.record.jobs.get(&key)?.id())
    }

    fn log(&self, job: &Job) -> Option<String> {
        Some(self.shown_folder.join(job.log.as_ref()?).display().to_string())
    }

    /// Submits the stages in order. The last one sums up the others, and so follows any new job.
    pub fn submit(mut self, stages: &[Stage]) -> Result<Submission> {
        stages.iter().try_for_each(|stage| script::refuse_own_options(&stage.options))?;
        let (mut submission, mut awaited) = (Submission::default(), HashMap::<u64, Awaited>::new());
        for (number, stage) in stages.iter().enumerate() {
            let is_last = number + 1 == stages.len();
            // A waiting job cannot know of a new one that it needs.
            let is_overtaken = |task: &Task| {
                task.needs.iter().any(|key| awaited.get(key).is_some_and(|it| it.is_new))
                    && (is_last || self.state(task.key).is_some_and(State::is_pending))
            };
            let is_due =
                |task: &&Task| !task.is_finished && (!self.is_queued(task.key) || is_overtaken(task));
            let due = Vec::from_iter(stage.tasks.iter().filter(is_due));
            let new_keys = HashSet::<u64>::from_iter(due.iter().map(|task| task.key));
            let earlier = Vec::from_iter(
                stage
                    .tasks
                    .iter()
                    .map(|it| self.earlier(it).filter(|_| new_keys.contains(&it.key) && !is_last)),
            );
            self.withdraw(&due)?;
            for tasks in due.chunks(MAX_ARRAY_TASKS) {
                let array = self.array(stage, tasks, &awaited)?;
                self.send(stage, &array, tasks)?;
                submission.arrays.push(array);
            }
            for (task, earlier) in stage.tasks.iter().zip(earlier) {
                let is_new = new_keys.contains(&task.key);
                submission.tasks.push(self.status(stage, task, is_new, earlier));
                if !task.is_finished {
                    let job = self.record.jobs[&task.key].clone();
                    awaited.insert(task.key, Awaited { job, may_fail: stage.may_fail, is_new });
                }
            }
        }
        Ok(submission)
    }

    fn earlier(&self, task: &Task) -> Option<String> {
        let job = self.record.jobs.get(&task.key).filter(|_| !self.is_queued(task.key))?;
        let end = self.state(task.key).map_or("ended".into(), State::describe);
        let log = self.log(job).filter(|log| Path::new(log).exists());
        Some(format!("job {}, {end}{}", job.id(), log.map_or(String::new(), |log| format!(": see {log}"))))
    }

    fn status(&self, stage: &Stage, task: &Task, is_new: bool, earlier: Option<String>) -> Status {
        let state = match (task.is_finished, is_new) {
            (true, _) => "finished".into(),
            (_, true) if self.request.dry_run => "to submit".into(),
            (_, true) => "submitted".into(),
            _ => self.state(task.key).expect("it is queued").describe(),
        };
        let job = self.record.jobs.get(&task.key).filter(|_| !(is_new && self.request.dry_run));
        Status {
            stage: stage.name,
            task: task.name.clone(),
            state,
            progress: task.progress.clone(),
            job: job.map(Job::id),
            log: job.and_then(|job| self.log(job)),
            earlier,
        }
    }

    fn withdraw(&self, tasks: &[&Task]) -> Result<()> {
        let queued = tasks.iter().filter(|task| self.is_queued(task.key));
        let ids = Vec::from_iter(queued.map(|task| self.record.jobs[&task.key].id()));
        if ids.is_empty() || self.request.dry_run { Ok(()) } else { queue::withdraw(&ids) }
    }

    fn array(&self, stage: &Stage, tasks: &[&Task], awaited: &HashMap<u64, Awaited>) -> Result<Array> {
        let working_folder = std::env::current_dir().at(Path::new("."))?;
        let arguments = tasks.iter().map(|task| task.argument.as_str());
        let script = script::script(text(&working_folder)?, &self.request.command, arguments);
        let path =
            self.folder.join(format!("{}-{:014x}.sh", stage.name, Seed::new(0).named(&script).digest()));
        let mut sbatch = vec![
            format!("--job-name=seldgen-{}", stage.name),
            format!("--output={}/{}-%A_%a.log", text(&self.folder)?.replace('%', "%%"), stage.name),
            "--open-mode=append".into(),
            "--requeue".into(),
            format!("--signal=B:USR1@{WARNING_S}"),
        ];
        sbatch.extend(self.request.options.iter().chain(&stage.options).cloned());
        let limit = self.request.at_once.map_or(String::new(), |count| format!("%{count}"));
        sbatch.push(format!("--array=0-{}{limit}", tasks.len() - 1));
        let needed = tasks.iter().flat_map(|task| &task.needs).filter_map(|key| awaited.get(key));
        if let Some(dependency) = dependency(needed) {
            sbatch.extend([format!("--dependency={dependency}"), "--kill-on-invalid-dep=yes".into()]);
        }
        sbatch.extend([format!("--chdir={}", text(&self.folder)?), "--parsable".into(), text(&path)?.into()]);
        Ok(Array { stage: stage.name, sbatch, script })
    }

    /// In a dry run, the stage's name stands for the array's id.
    fn send(&mut self, stage: &Stage, array: &Array, tasks: &[&Task]) -> Result<()> {
        let submit = |staging: &Staging| {
            staging.write(array.sbatch.last().expect("it ends with the script").as_ref(), &array.script)?;
            queue::submit(&array.sbatch)
        };
        let id = self.staging.as_ref().map_or_else(|| Ok(array.stage.to_uppercase()), submit)?;
        let has_usual_log = !script::moves_log(&self.request.options) && !script::moves_log(&stage.options);
        for (index, task) in tasks.iter().enumerate() {
            let log = has_usual_log.then(|| format!("{}-{id}_{index}.log", stage.name));
            let job = Job { array: id.clone(), index, of: tasks.len(), log };
            self.record.jobs.insert(task.key, job);
        }
        self.staging.iter().try_for_each(|staging| self.record.write(staging, &self.folder))
    }
}

/// The value of `--dependency`. An array that is needed whole goes by its own id.
fn dependency<'a>(needed: impl Iterator<Item = &'a Awaited>) -> Option<String> {
    let mut arrays = BTreeMap::<_, BTreeSet<String>>::new();
    for Awaited { job, may_fail, .. } in needed {
        let kind = if *may_fail { "afterany" } else { "afterok" };
        arrays.entry((kind, &job.array, job.of)).or_default().insert(job.id());
    }
    let condition = |((kind, array, count), ids): ((&str, &String, usize), BTreeSet<String>)| {
        format!("{kind}:{}", if ids.len() == count { array.clone() } else { Vec::from_iter(ids).join(":") })
    };
    Some(arrays.into_iter().map(condition).collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty())
}
