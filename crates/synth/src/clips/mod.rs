//! Libraries of clips: listed at once, decoded when they are used.

mod catalogue;
mod clip;
mod decode;
mod demo;
mod folders;
pub(crate) mod listing;
pub(crate) mod select;
mod splits;
pub(crate) mod survey;
pub(crate) mod variety;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::io::ErrorKind::PermissionDenied;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rayon::prelude::*;
use seldgen_core::cache::Cache;
use seldgen_core::classes::ClassSet;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result, names, simd};

pub(crate) use self::clip::Clip;
pub(crate) use self::listing::Entry;
use self::listing::Origin;
use self::select::Selection;
use self::variety::Variety;
use crate::summary::SkippedClip;

/// 23 minutes of sound.
const CACHE_BYTES: usize = 128 << 20;
/// Past a minute, a clip is read in parts: an event needs little of it, and few would fit into the cache.
const LONG_FRAMES: u32 = 600;
/// A user's own library within both limits is read whole at the start, which is quick and finds every bad clip.
const SMALL_LIBRARY_CLIPS: usize = 1000;
const SMALL_LIBRARY_BYTES: u64 = 64 << 20;

/// The clips of a run, by index.
pub(crate) struct Library {
    pub classes: ClassSet,
    entries: Vec<(usize, Entry)>,
    index_by_id: HashMap<String, usize>,
    /// The clips to draw from, for each class that has any.
    pub groups: Vec<Vec<usize>>,
    /// Changes with the clips' names, sizes and classes, and with which classes are pinned.
    pub fingerprint: u64,
    /// Of each file, when it was listed; 0 if it was missing.
    sizes: Vec<u64>,
    outlines: Vec<OnceLock<Arc<Clip>>>,
    decoded: Cache<(usize, Variety), Clip>,
    /// For each clip that was tried, why it is unusable, if it is.
    verdicts: Mutex<BTreeMap<usize, Option<String>>>,
}

impl Library {
    pub fn new(Selection { classes, entries, is_own, .. }: Selection) -> Result<Self> {
        let sizes: Vec<u64> = entries
            .par_iter()
            .map(|(_, entry)| {
                entry.origin.path().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len())
            })
            .collect();
        let mut groups = vec![Vec::new(); classes.classes().len()];
        let mut hash = Seed::new(0);
        for (index, (class, entry)) in entries.iter().enumerate() {
            groups[*class].push(index);
            hash = hash.named(&entry.id).at(*class as u64).at(sizes[index]);
            hash = classes.classes()[*class].moves.map_or(hash, |moves| hash.at(moves.into()));
        }
        groups.retain(|group| !group.is_empty());
        let index_by_id =
            entries.iter().enumerate().map(|(index, (_, entry))| (entry.id.clone(), index)).collect();
        let (decoded, verdicts) = (Cache::new(CACHE_BYTES), Mutex::default());
        let (outlines, fingerprint) = (vec![OnceLock::new(); sizes.len()], hash.digest());
        let is_small = sizes.len() <= SMALL_LIBRARY_CLIPS && sizes.iter().sum::<u64>() <= SMALL_LIBRARY_BYTES;
        let mut library =
            Self { classes, entries, index_by_id, groups, fingerprint, sizes, outlines, decoded, verdicts };
        if is_own && is_small {
            library.drop_unusable()?;
        }
        Ok(library)
    }

    fn drop_unusable(&mut self) -> Result<()> {
        let try_one = |index| Ok(self.usable(index)?.is_some());
        let is_usable = (0..self.entries.len()).into_par_iter().map(try_one).collect::<Result<Vec<_>>>()?;
        if let Some(group) = self.groups.iter().find(|group| !group.iter().any(|&index| is_usable[index])) {
            return Err(self.no_usable_clip(group[0]));
        }
        self.groups.iter_mut().for_each(|group| group.retain(|&index| is_usable[index]));
        self.refuse_if_many_are_bad()
    }

    /// Skipping is for the odd bad file. When a fifth of those tried are bad, something else is wrong.
    pub fn refuse_if_many_are_bad(&self) -> Result<()> {
        let (skipped, tried) = (self.skipped(), self.verdicts().len());
        if skipped.len() <= 2 || 5 * skipped.len() <= tried {
            return Ok(());
        }
        let examples = names::list(skipped.iter().take(5).map(|clip| format!("\n  {}", clip.cause)));
        Err(Error::Mismatch(format!(
            "{} of the {tried} clips tried are unusable, among them:{examples}",
            skipped.len()
        )))
    }

    /// The error for a class in which `example` and all other clips are unusable.
    pub fn no_usable_clip(&self, example: usize) -> Error {
        let cause = self.verdicts().get(&example).cloned().flatten().unwrap_or_default();
        Error::Mismatch(format!("class `{}` has no usable clip. {cause}", self.class_name(example)))
    }

    pub fn entry(&self, index: usize) -> &Entry {
        &self.entries[index].1
    }

    pub fn class(&self, index: usize) -> usize {
        self.entries[index].0
    }

    pub fn class_name(&self, index: usize) -> &str {
        &self.classes.classes()[self.class(index)].name
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.index_by_id.get(id).copied()
    }

    /// A clip as it is. Of a long file, only the outline.
    pub fn clip(&self, index: usize) -> Result<Arc<Clip>> {
        if let Some(outline) = self.outlines[index].get() {
            return Ok(outline.clone());
        }
        let clip = self.decoded.get_or_try((index, Variety::default()), || {
            let origin = &self.entry(index).origin;
            let clip = Clip::new(decode::sound_of(origin)?).ok_or_else(|| self.fault(index, "is silent"))?;
            let is_long = clip.frames() > LONG_FRAMES && matches!(origin, Origin::File { excerpt: None, .. });
            Ok(if is_long { clip.into_outline() } else { clip })
        })?;
        Ok(if clip.is_outline() { self.outlines[index].get_or_init(|| clip).clone() } else { clip })
    }

    /// A clip, changed, and always with its samples.
    pub fn varied(&self, index: usize, variety: &Variety) -> Result<Arc<Clip>> {
        let plain = self.clip(index)?;
        if variety.is_none() && !plain.is_outline() {
            return Ok(plain);
        }
        let part @ [first, end] = variety.part.unwrap_or([0, plain.frames()]);
        if first >= end || end > plain.frames() {
            return Err(self.fault(index, format!("has {} frames, and no part {part:?}", plain.frames())));
        }
        self.decoded.get_or_try((index, Variety { part: Some(part), ..variety.clone() }), || {
            let (mut samples, threshold) =
                match self.entry(index).origin.path().filter(|_| plain.is_outline()) {
                    Some(path) => {
                        (variety.apply(&decode::stretch(path, plain.uncut_samples(part))?), plain.threshold)
                    }
                    None => (variety.apply(plain.samples(first..end)), 0.0),
                };
            // A quiet clip must not be filtered into silence. Its level is set later anyway.
            let gain = simd::peak(&samples).max(1e-20).recip();
            simd::scale(&mut samples, gain);
            Clip::above(threshold * f64::from(gain).powi(2), samples)
                .ok_or_else(|| self.fault(index, format!("is silent in the frames {part:?}")))
        })
    }

    fn fault(&self, index: usize, cause: impl Display) -> Error {
        let Entry { id, origin, .. } = self.entry(index);
        Error::input(origin.path().unwrap_or(id.as_ref()), cause)
    }

    /// As [`Self::clip`], but a fault of the clip itself is only noted for the summary.
    pub fn usable(&self, index: usize) -> Result<Option<Arc<Clip>>> {
        if let Some(Some(_fault)) = self.verdicts().get(&index) {
            return Ok(None);
        }
        match self.clip(index) {
            // The file was there, so its disk has gone. The few clips in memory must not stand in for all others.
            Err(Error::Io { path, cause }) if self.sizes[index] > 0 && cause.kind() != PermissionDenied => {
                Err(Error::Io { path, cause })
            }
            outcome => {
                self.verdicts().insert(index, outcome.as_ref().err().map(Error::to_string));
                Ok(outcome.ok())
            }
        }
    }

    /// The splits that its clips are from. One without a split has the empty name.
    pub fn splits(&self) -> BTreeSet<&str> {
        self.entries.iter().map(|(_, entry)| entry.split.as_str()).collect()
    }

    /// The clips that have proved unusable so far.
    pub fn skipped(&self) -> Vec<SkippedClip> {
        let skipped = |(&index, fault): (&usize, &Option<String>)| {
            Some(SkippedClip { clip: self.entry(index).id.clone(), cause: fault.clone()? })
        };
        self.verdicts().iter().filter_map(skipped).collect()
    }

    fn verdicts(&self) -> MutexGuard<'_, BTreeMap<usize, Option<String>>> {
        self.verdicts.lock().expect("nothing panics while holding the list")
    }
}
