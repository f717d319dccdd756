//! Making the mixtures of a subset, on all threads.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Mutex;

use rayon::prelude::*;
use seldgen_core::channels::Quad;
use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::staging::Staging;
use seldgen_core::{Error, FRAME_SAMPLES, Result, files, parallel};

use crate::plan::Plan;
use crate::replay;
use crate::settings::{Settings, frames};
use crate::subset::Subset;
use crate::summary::Summary;
use crate::synthesizer::Synthesizer;

/// Very long mixtures are rendered on fewer threads, to keep their buffers within this.
const MAX_BUFFER_BYTES: usize = 8 << 30;

/// One of several processes that share a job: `I/N`, with I counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 0 to N - 1, such as 0/4".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// Each of so many.
    pub fn all(count: u32) -> impl Iterator<Item = Self> {
        (0..count).map(move |index| Self { index, count })
    }

    /// Whether it makes the mixture with this number.
    pub fn has(self, number: u32) -> bool {
        (number - 1) % self.count == self.index
    }
}

/// Where a job's mixtures go, and which of them this process makes.
#[derive(Clone, Debug)]
pub struct Options {
    /// The dataset's folder.
    pub out: PathBuf,
    /// This process's share; `None` for all.
    pub shard: Option<Shard>,
    /// Plans and checks, but writes nothing.
    pub dry_run: bool,
}

struct Task {
    room: usize,
    number: u32,
    /// The saved plan to render; without one, the plan is drawn.
    file: Option<PathBuf>,
}

/// Mixtures to make, with inputs and output checked.
pub struct Job {
    synthesizer: Synthesizer,
    options: Options,
    tasks: Vec<Task>,
    notices: Vec<String>,
}

impl Job {
    /// The job that makes the mixtures of these settings.
    pub fn new(settings: Settings, options: Options) -> Result<Self> {
        let synthesizer = Synthesizer::new(settings)?;
        let task = |number| Task { room: synthesizer.room_of(number), number, file: None };
        let tasks = (1..=synthesizer.settings().mixture_count()).into_par_iter().map(task).collect();
        Self::with_tasks(synthesizer, options, tasks)
    }

    /// The job that renders the saved plans at `path` again, with the settings saved beside them and `overrides`.
    pub fn replay(path: &Path, overrides: &[Recipe], options: Options) -> Result<Self> {
        let (settings, files) = replay::find(path, overrides)?;
        let synthesizer = Synthesizer::new(settings)?;
        let subset = Subset::new(&synthesizer, &options.out);
        let task = |file: PathBuf| {
            let plan = Plan::read(&file)?;
            let room = synthesizer.stage(&plan).map_err(|cause| Error::input(&file, cause))?.room;
            let own = subset.files(plan.number, room);
            if own.saved_plan()?.is_some_and(|saved| saved != plan) {
                return Err(Error::input(
                    &own.plan(),
                    "is another plan for the same mixture. Choose another --subset or --out",
                ));
            }
            // The audio beside a plan that was edited in place would pass for this plan's.
            let in_place = own.plan().canonicalize().is_ok_and(|own| own == file);
            if in_place && own.are_complete(&plan) && synthesizer.plan(plan.number)? != plan {
                return Err(Error::input(
                    &file,
                    "was edited, and its mixture is already there. Choose another --subset or --out",
                ));
            }
            Ok(Task { room, number: plan.number, file: Some(file) })
        };
        let tasks: Vec<Result<Task>> = files.into_par_iter().map(task).collect();
        let tasks = tasks.into_iter().collect::<Result<_>>()?;
        Self::with_tasks(synthesizer, options, tasks)
    }

    fn with_tasks(synthesizer: Synthesizer, options: Options, mut tasks: Vec<Task>) -> Result<Self> {
        // Room by room, so that each room's responses are read once and then make way for the next's.
        tasks.sort_by_key(|task| (task.room, task.number));
        if let Some([_, twin]) =
            tasks.windows(2).find(|pair| pair[0].number == pair[1].number && pair[0].room == pair[1].room)
        {
            return Err(Error::Mismatch(format!(
                "two plans have the number {}, so they would have one file",
                twin.number
            )));
        }
        tasks.retain(|task| options.shard.is_none_or(|shard| shard.has(task.number)));
        let subset = Subset::new(&synthesizer, &options.out);
        subset.check()?;
        let notices = [synthesizer.notices(), &subset.shared_rooms()?].concat();
        Ok(Self { synthesizer, options, tasks, notices })
    }

    /// What the user should know about the inputs and the dataset.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The number of mixtures that this process is to see to.
    pub fn mixture_count(&self) -> usize {
        self.tasks.len()
    }

    /// Their length, going by the settings.
    pub fn hours(&self) -> f64 {
        self.tasks.len() as f64 * self.synthesizer.settings().duration / 3600.0
    }

    /// Follows from its settings, its saved plans and its dataset's place.
    pub fn key(&self) -> u64 {
        let plans = Vec::from_iter(self.tasks.iter().flat_map(|task| &task.file));
        let dataset = files::true_place(&self.options.out);
        Seed::new(0).named(&format!("{:?} {plans:?} {:?}", self.synthesizer.settings(), dataset)).digest()
    }

    /// The number of each mixture, and whether it is there.
    pub fn survey(&self) -> Result<Vec<(u32, bool)>> {
        let subset = Subset::new(&self.synthesizer, &self.options.out);
        parallel::try_map(&self.tasks, usize::MAX, |task| {
            let files = subset.files(task.number, task.room);
            Ok((task.number, files.saved_plan()?.is_some_and(|plan| files.are_complete(&plan))))
        })
    }

    /// Makes the mixtures that are not yet there, and calls `on_mixture` after each.
    pub fn run(&self, on_mixture: impl Fn() + Sync) -> Result<Summary> {
        let (synthesizer, settings) = (&self.synthesizer, self.synthesizer.settings());
        let subset = Subset::new(synthesizer, &self.options.out);
        let staging = (!self.options.dry_run).then(|| subset.claim()).transpose()?;
        let summary = Mutex::new(Summary {
            subsets: vec![settings.subset().into()],
            events_per_class: synthesizer.classes().names().map(|name| (name.to_owned(), 0)).collect(),
            notices: self.notices.clone(),
            ..Summary::default()
        });

        let buffers = settings.formats().len() * if settings.stems { 4 } else { 1 } + 2;
        let bytes_per_worker =
            buffers * frames(settings.duration) as usize * FRAME_SAMPLES * size_of::<Quad>();
        parallel::try_each(&self.tasks, MAX_BUFFER_BYTES / bytes_per_worker, |task| {
            let (plan, rendered) = self.complete(task, &subset, staging.as_ref())?;
            summary.lock().expect("counting never panics").add(&plan, rendered);
            on_mixture();
            Ok(())
        })?;

        staging.map(|staging| subset.write_credits(&staging)).transpose()?;
        let summary = summary.into_inner().expect("counting never panics");
        Ok(Summary { skipped_clips: synthesizer.skipped_clips(), ..summary })
    }

    /// Returns the mixture's plan, and whether it was rendered now.
    fn complete(&self, task: &Task, subset: &Subset, staging: Option<&Staging>) -> Result<(Plan, bool)> {
        let files = subset.files(task.number, task.room);
        let plan = match (files.saved_plan()?, &task.file) {
            (Some(saved), _) if files.are_complete(&saved) => return Ok((saved, false)),
            (Some(saved), _) => saved,
            (None, Some(file)) => Plan::read(file)?,
            (None, None) => self.synthesizer.plan(task.number)?,
        };
        if let Some(staging) = staging {
            files.write(staging, &plan, &self.synthesizer.render(&plan)?)?;
        }
        Ok((plan, staging.is_some()))
    }
}
