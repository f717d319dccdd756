//! A subset on disk: claiming it, and the files of its mixtures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use seldgen_core::audio::{Encoding, write_wav};
use seldgen_core::classes::ClassSet;
use seldgen_core::layout::{Format, PROVENANCE_FOLDER, SubsetPaths};
use seldgen_core::recipe::Recipe;
use seldgen_core::staging::{Staging, lock_folder};
use seldgen_core::{
    Error, FORMAT_VERSION, FRAME_SAMPLES, Result, check_format_version, files, labels, names,
};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::render::{Mixture, Stem};
use crate::settings::{Noise, Settings};
use crate::synthesizer::Synthesizer;
use crate::{recipes, records};

pub(crate) const SETTINGS_FILE: &str = "settings.toml";
const ROOMS_FILE: &str = "rooms.csv";
pub(crate) const PLANS_FOLDER: &str = "plans";

#[derive(Serialize, Deserialize)]
struct Inputs {
    format_version: u32,
    fingerprints: BTreeMap<String, u64>,
}

/// The subset that a synthesizer's mixtures go to.
pub(crate) struct Subset<'a> {
    synthesizer: &'a Synthesizer,
    paths: SubsetPaths,
}

impl<'a> Subset<'a> {
    pub fn new(synthesizer: &'a Synthesizer, root: &Path) -> Self {
        Self { synthesizer, paths: SubsetPaths::new(root, synthesizer.settings().subset()) }
    }

    fn provenance(&self, name: &str) -> PathBuf {
        self.paths.provenance().join(name)
    }

    /// Refuses to add to a subset that was made in another way, or to a dataset with other classes. Returns the
    /// settings that the subset was made with, if it exists.
    pub fn check(&self) -> Result<Option<Settings>> {
        let SubsetPaths { root, subset } = &self.paths;
        if root.exists() && !root.is_dir() {
            return Err(Error::input(root, "is a file, not a folder for a dataset"));
        }
        let mut foreign = BTreeSet::new();
        for folder in
            Format::ALL.into_iter().flat_map(|format| [format.audio_folder(), format.label_folder().into()])
        {
            for path in files::children(&root.join(folder))?.into_iter().filter(|path| path.is_dir()) {
                let name = files::name(&path);
                if !files::children(&path)?.is_empty()
                    && !SubsetPaths::new(root, &name).provenance().join(SETTINGS_FILE).exists()
                {
                    foreign.insert(name);
                }
            }
        }
        if foreign.contains(subset) {
            return Err(Error::input(
                root,
                format!(
                    "already has a subset `{subset}` that seldgen has no record of. Choose another --subset"
                ),
            ));
        }
        self.check_classes(foreign)?;
        if !self.provenance(SETTINGS_FILE).exists() {
            return Ok(None);
        }

        let saved = recipes::read(&self.provenance(SETTINGS_FILE))?;
        let mut differences = saved.differences(self.synthesizer.settings())?;
        let inputs: Inputs = files::read_toml(&self.paths.inputs())?;
        check_format_version(&self.paths.inputs(), inputs.format_version)?;
        let now = self.synthesizer.fingerprints(|_| true);
        let changed = BTreeSet::from_iter(
            now.keys()
                .chain(inputs.fingerprints.keys())
                .filter(|&key| now.get(key) != inputs.fingerprints.get(key)),
        );
        if differences.is_empty() {
            differences.extend(changed.into_iter().map(|key| format!("its {key} were not these")));
        }
        if differences.is_empty() {
            return Ok(Some(saved));
        }
        let differences = differences.join("; ");
        Err(Error::input(
            root,
            format!(
                "the subset `{subset}` was made with other settings: {differences}. Choose another --subset or --out"
            ),
        ))
    }

    fn check_classes(&self, mut without_list: BTreeSet<String>) -> Result<()> {
        let (root, ours) = (&self.paths.root, self.synthesizer.classes());
        let refuse = |subset: &str, theirs: &ClassSet, how: &str| {
            let [ours, theirs] = [ours, theirs].map(|classes| names::list(classes.names()));
            Err(Error::input(
                root,
                format!(
                    "the subset `{subset}` {how} ({theirs}), not these ({ours}). Use the same --classes, or another --out"
                ),
            ))
        };
        for subset in files::children(&root.join(PROVENANCE_FOLDER))?.iter().map(|path| files::name(path)) {
            let list = SubsetPaths::new(root, &subset).classes();
            if list.exists() {
                let theirs = ClassSet::read(&list)?;
                if !theirs.agrees_with(ours) {
                    return refuse(&subset, &theirs, "has other classes");
                }
                without_list.remove(&subset);
            }
        }
        match without_list.first() {
            Some(subset) if !ClassSet::starss().agrees_with(ours) => {
                let how = format!(
                    "has no {PROVENANCE_FOLDER}/{subset}/classes.toml, so it is taken to have STARSS's classes"
                );
                refuse(subset, &ClassSet::starss(), &how)
            }
            _ => Ok(()),
        }
    }

    /// Says which rooms this subset shares with one on the other side of the line between training and testing.
    pub fn shared_rooms(&self) -> Result<Vec<String>> {
        let (is_test, mut notices) = (self.synthesizer.settings().is_test(), Vec::new());
        for folder in files::children(&self.paths.root.join(PROVENANCE_FOLDER))? {
            let (settings, rooms) = (folder.join(SETTINGS_FILE), folder.join(ROOMS_FILE));
            if settings.exists() && rooms.exists() && recipes::read(&settings)?.is_test() != is_test {
                let theirs = records::read_rooms(&rooms)?;
                let shared = self
                    .synthesizer
                    .rooms()
                    .iter()
                    .filter(|room| theirs.contains(&(room.name.clone(), room.number)));
                let (shared, other) = (names::list(shared.map(|room| &room.name)), files::name(&folder));
                notices.extend(
                    (!shared.is_empty())
                        .then(|| format!("training and test share rooms, since {other} also has {shared}")),
                );
            }
        }
        Ok(notices)
    }

    /// Records how the subset is made, and returns the folder through which its files are written.
    pub fn claim(&self) -> Result<Staging> {
        // Before anything is created, so that a refusal leaves no trace.
        self.check()?;
        let shared = self.paths.root.join(PROVENANCE_FOLDER);
        let staging = Staging::new(&shared)?;
        // Another process may have claimed it since the first check.
        let _turn = lock_folder(&shared);
        let (earlier, asked) = (self.check()?, self.synthesizer.settings());
        let settings = Settings {
            mixtures: Some(asked.mixture_count().max(earlier.map_or(0, |earlier| earlier.mixture_count()))),
            hours: None,
            split: Some(asked.split().into()),
            subset: Some(asked.subset().into()),
            ..asked.clone()
        };
        let inputs =
            Inputs { format_version: FORMAT_VERSION, fingerprints: self.synthesizer.fingerprints(|_| true) };
        staging.write(&self.paths.classes(), self.synthesizer.classes().to_toml())?;
        staging.write(&self.paths.inputs(), Recipe::from_fields(&inputs)?.0.to_string())?;
        staging.write_with(&self.provenance(ROOMS_FILE), |file| {
            records::write_rooms(file, self.synthesizer.rooms())
        })?;
        // Last, since this file is what says that the subset exists.
        staging.write(&self.provenance(SETTINGS_FILE), Recipe::from_fields(&settings)?.0.to_string())?;
        Ok(staging)
    }

    /// The files of the mixture with this number, in the room with this index.
    pub fn files(&self, number: u32, room: usize) -> MixtureFiles<'_> {
        let stem =
            self.paths.stem(self.synthesizer.settings().fold, self.synthesizer.rooms()[room].number, number);
        MixtureFiles { subset: self, stem }
    }

    /// Lists the clips of every mixture in the subset, whichever process made it.
    pub fn write_credits(&self, staging: &Staging) -> Result<()> {
        let _turn = lock_folder(&self.paths.provenance());
        let mut plans = files::children(&self.provenance(PLANS_FOLDER))?;
        // A power cut may have left one of another shard empty, and that shard will draw it again.
        plans.retain(|path| {
            files::has_extension(path, &["json"]) && path.metadata().is_ok_and(|it| it.len() > 0)
        });
        let libraries: Vec<_> = self.synthesizer.libraries().collect();
        let used = records::clips_used(&plans, &libraries)?;
        staging.write_with(&self.paths.credits(), |file| records::write_credits(file, &libraries, &used))
    }
}

/// The settings that a subset was made with, if seldgen made it.
pub fn saved_settings(paths: &SubsetPaths) -> Result<Option<Settings>> {
    let file = paths.provenance().join(SETTINGS_FILE);
    file.exists().then(|| recipes::read(&file)).transpose()
}

impl Settings {
    /// How these differ from others in what shapes a mixture. Inputs are left out, since they may have moved.
    pub fn differences(&self, other: &Self) -> Result<Vec<String>> {
        Ok(self.shaping()?.differences(&other.shaping()?))
    }

    fn shaping(&self) -> Result<Recipe> {
        let mut recipe = Recipe::from_fields(&Self {
            split: Some(self.split().into()),
            format: self.formats(),
            noise: if self.noise == Noise::None { Noise::None } else { Noise::Auto },
            ..self.clone()
        })?;
        let elsewhere = ["rirs", "rir_format", "rooms", "trust_positions", "clips", "classes", "interferers"];
        let free = ["format_version", "subset", "mixtures", "hours", "stems"];
        recipe.0.retain(|key, _| !elsewhere.contains(&key) && !free.contains(&key));
        Ok(recipe)
    }
}

/// The files of one mixture.
pub(crate) struct MixtureFiles<'a> {
    subset: &'a Subset<'a>,
    stem: String,
}

impl MixtureFiles<'_> {
    pub fn plan(&self) -> PathBuf {
        self.subset.provenance(PLANS_FOLDER).join(format!("{}.json", self.stem))
    }

    fn audio(&self, format: Format) -> PathBuf {
        self.subset.paths.audio_folder(format).join(format!("{}.wav", self.stem))
    }

    fn labels(&self, format: Format) -> PathBuf {
        self.subset.paths.label_folder(format).join(format!("{}.csv", self.stem))
    }

    fn part(&self, format: Format, part: Stem) -> PathBuf {
        self.subset.provenance("stems").join(&self.stem).join(format!("{format}_{}.wav", part.name()))
    }

    /// The plan of an earlier run, if there is one. After a power cut a file can be there but empty.
    pub fn saved_plan(&self) -> Result<Option<Plan>> {
        let is_there = self.plan().metadata().is_ok_and(|file| file.len() > 0);
        is_there.then(|| Plan::read(&self.plan())).transpose()
    }

    /// Whether all that the settings ask for is there, whole.
    pub fn are_complete(&self, plan: &Plan) -> bool {
        let settings = self.subset.synthesizer.settings();
        let bytes = |path: PathBuf| path.metadata().map(|file| file.len()).ok();
        let parts = [
            (Stem::Events, true),
            (Stem::Interferers, plan.interference.is_some()),
            (Stem::Noise, plan.noise.is_some()),
        ];
        settings.formats().into_iter().all(|format| {
            let samples = plan.frames as usize * FRAME_SAMPLES * format.channels();
            let mut parts = parts.into_iter().filter(|&(_, is_planned)| is_planned && settings.stems);
            bytes(self.audio(format)) == Some(Encoding::Pcm16.file_bytes(samples))
                && bytes(self.labels(format)).is_some_and(|bytes| bytes > 0 || plan.events.is_empty())
                && parts.all(|(part, _)| {
                    bytes(self.part(format, part)) == Some(Encoding::Float32.file_bytes(samples))
                })
        })
    }

    /// Writes the plan first, so that no audio is ever there without its record.
    pub fn write(&self, staging: &Staging, plan: &Plan, mixture: &Mixture) -> Result<()> {
        staging.write(&self.plan(), plan.to_json())?;
        for recording in mixture {
            let (format, channels) = (recording.format, recording.format.channels());
            for (part, samples) in &recording.stems {
                staging.write_with(&self.part(format, *part), |file| {
                    write_wav(file, samples, channels, Encoding::Float32)
                })?;
            }
            staging.write_with(&self.audio(format), |file| {
                write_wav(file, &recording.samples, channels, Encoding::Pcm16)
            })?;
            let to_csv = if format == Format::Stereo { labels::to_stereo_csv } else { labels::to_csv };
            staging.write(&self.labels(format), to_csv(&self.subset.synthesizer.labels(plan)))?;
        }
        Ok(())
    }
}
