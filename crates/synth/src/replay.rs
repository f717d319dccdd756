//! Rendering saved plans again: finding them, and making sure that they still fit their inputs.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use seldgen_core::layout::PROVENANCE_FOLDER;
use seldgen_core::recipe::Recipe;
use seldgen_core::{AtPath, Error, Result, files, names};

use crate::clips::Library;
use crate::plan::{Event, NoiseSource, Plan, Stop};
use crate::recipes;
use crate::render::Stage;
use crate::settings::{MAX_DURATION_S, MAX_RATIO_DB, Settings, frames};
use crate::subset::{PLANS_FOLDER, SETTINGS_FILE};

/// Keys that only the planner reads, so that changing them could not change a saved scene.
const PLANNED_KEYS: [&str; 20] = [
    "mixtures",
    "hours",
    "duration",
    "polyphony",
    "same_class_overlap",
    "busy",
    "min_gap_s",
    "max_event_s",
    "level_db",
    "moving",
    "speed_deg_per_s",
    "snr",
    "sir",
    "seed",
    "fold",
    "turn",
    "playback_speed",
    "eq_db",
    "min_moving_s",
    "shoebox",
];

/// The plan files at `path`, and the settings saved beside them with `overrides` laid over. `path` is a plan, a
/// folder of plans, a subset's provenance folder, or a dataset that has one.
pub(crate) fn find(path: &Path, overrides: &[Recipe]) -> Result<(Settings, Vec<PathBuf>)> {
    let path = path.canonicalize().at(path)?;
    let plans = if path.is_dir() { plans_in(&path)? } else { vec![path] };
    let saved = plans[0]
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(SETTINGS_FILE))
        .find(|file| file.is_file());
    let base = saved.as_deref().map(recipes::read).transpose()?.unwrap_or_default();
    let settings = recipes::overridden(&base, overrides)?;
    if saved.is_some() {
        let (before, after) = (Recipe::from_fields(&base)?, Recipe::from_fields(&settings)?);
        // Simulated rooms are drawn for their subset.
        let is_simulated = base.rirs.iter().any(|source| files::builtin(source).is_some());
        let drawn_for = is_simulated.then_some("subset");
        let changed =
            PLANNED_KEYS.into_iter().chain(drawn_for).filter(|&key| before.0.get(key) != after.0.get(key));
        let noise = discriminant(&base.noise) != discriminant(&settings.noise);
        let interferers = base.interferers.is_empty() != settings.interferers.is_empty();
        let changed: Vec<&str> =
            changed.chain(noise.then_some("noise")).chain(interferers.then_some("interferers")).collect();
        if !changed.is_empty() {
            return Err(Error::Setting(format!(
                "{} cannot be changed with --plan: the plans decide that",
                names::list(changed)
            )));
        }
    }
    Ok((settings, plans))
}

fn plans_in(path: &Path) -> Result<Vec<PathBuf>> {
    let mut subsets = files::children(&path.join(PROVENANCE_FOLDER))?;
    subsets.extend(files::children(path)?.into_iter().filter(|_| files::name(path) == PROVENANCE_FOLDER));
    subsets.retain(|subset| subset.join(PLANS_FOLDER).is_dir());
    let folder = match &subsets[..] {
        [] if path.join(PLANS_FOLDER).is_dir() => path.join(PLANS_FOLDER),
        [] => path.to_owned(),
        [only] => only.join(PLANS_FOLDER),
        several => {
            return Err(Error::input(
                path,
                format!(
                    "has several subsets; give one of {}",
                    names::list(several.iter().map(|it| it.display()))
                ),
            ));
        }
    };
    let plans: Vec<PathBuf> =
        files::children(&folder)?.into_iter().filter(|file| files::has_extension(file, &["json"])).collect();
    if plans.is_empty() { Err(Error::input(path, "holds no scene plans")) } else { Ok(plans) }
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

/// Makes sure that the labels that a plan gives will describe the audio that it gives.
pub(crate) fn verify(plan: &Plan, stage: Stage) -> Result<(), String> {
    require(plan.number > 0, || "number must be at least 1".into())?;
    require((1..=frames(MAX_DURATION_S)).contains(&plan.frames), || {
        format!("its length is outside 0.1 to {MAX_DURATION_S} s")
    })?;
    require(plan.turn.is_none() || !stage.has_mic, || {
        "it is turned, which only FOA allows. Plan with `--format foa,mic` or --no-turn".into()
    })?;
    let verify_all = |events: &[Event], library: &Library, kind: &str| {
        let verify = |(index, event)| {
            verify_event(event, plan, library, stage).map_err(|cause| format!("{kind} {index}: {cause}"))
        };
        events.iter().enumerate().try_for_each(verify)
    };
    verify_all(&plan.events, stage.clips, "event")?;
    if let Some(interference) = &plan.interference {
        require(interference.sir_db.abs() <= MAX_RATIO_DB, || format!("sir_db is beyond ±{MAX_RATIO_DB}"))?;
        verify_all(
            &interference.events,
            stage.interferers.ok_or("it has interferers: give --interferers")?,
            "interferer",
        )?;
    }
    if let Some(noise) = &plan.noise {
        require(noise.snr_db.abs() <= MAX_RATIO_DB, || format!("snr_db is beyond ±{MAX_RATIO_DB}"))?;
        if let NoiseSource::Recording { name, start_frame } = &noise.source {
            let is_there = stage.backgrounds.frames_of(name).is_some_and(|frames| *start_frame < frames);
            require(is_there, || format!("the noise `{name}` is missing, or too short: give --noise"))?;
        }
    }
    Ok(())
}

fn verify_event(event: &Event, plan: &Plan, library: &Library, stage: Stage) -> Result<(), String> {
    let index =
        library.index_of(&event.clip).ok_or_else(|| format!("`{}` is not among the clips", event.clip))?;
    let has_class = library.class(index) == event.class as usize
        && library.classes.index_of(&event.class_name) == Some(library.class(index));
    require(has_class, || {
        format!("`{}` is of class {} ({})", event.clip, library.class(index), library.class_name(index))
    })?;
    let ends_by = |first: u32, limit: u32| {
        event.frames > 0 && first.checked_add(event.frames).is_some_and(|end| end <= limit)
    };
    require(ends_by(event.onset_frame, plan.frames), || "it is empty, or ends after the mixture".into())?;
    require((-MAX_RATIO_DB..=0.0).contains(&event.level_db), || {
        format!("level_db is outside -{MAX_RATIO_DB} to 0")
    })?;

    let clip = event
        .variety
        .validate()
        .and_then(|()| library.varied(index, &event.variety))
        .map_err(|error| error.to_string())?;
    require(ends_by(event.clip_frame, clip.frames()), || {
        format!("`{}` has only {} frames", event.clip, clip.frames())
    })?;
    let pauses = clip.pauses(event.clip_frame..event.clip_frame + event.frames);
    require(pauses == event.pauses && pauses != [[0, event.frames]], || {
        format!("`{}` has the pauses {pauses:?} there", event.clip)
    })?;

    let is_ordered = event.stops.first().is_some_and(|stop| stop.frame == 0)
        && event.stops.is_sorted_by(|a, b| a.frame < b.frame);
    require(is_ordered && event.stops.iter().all(|stop| stop.frame < event.frames), || {
        "its stops must start at frame 0, rise, and lie within it".into()
    })?;
    let room = &stage.bank.rooms()[stage.room];
    event.stops.iter().try_for_each(|stop| {
        let actual =
            room.positions.get(stop.position).map(|position| Stop::new(stop.frame, stop.position, position));
        require(actual == Some(*stop), || {
            format!("position {} of `{}` is not where the plan says", stop.position, room.name)
        })
    })
}
