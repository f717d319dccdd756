//! AudioSet: labels for segments of videos, whose audio each user has fetched in their own way.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use seldgen_core::table::{ColumnNames, Table};
use seldgen_core::{Result, files};

use super::tagger::{Rules, Tag};
use super::{Download, Tagger, head, split_of};
use crate::clips::listing::{Entry, Excerpt, LeftOut, Listing, Origin};

/// The length of a segment whose end is not stated.
const SEGMENT_S: f64 = 10.0;
const ID_LETTERS: usize = 11;
/// Timed labels of one class that are nearer than this are one event, as the words of a sentence are.
const MAX_GAP_S: f64 = 0.4;
const MIN_EVENT_S: f64 = 0.1;

/// The videos that a file may be of: `<id>` or `Y<id>`, alone or before times or other words.
fn video_ids(stem: String) -> Vec<String> {
    let id_at = |start: usize| {
        let (id, rest) = stem.get(start..)?.split_at_checked(ID_LETTERS)?;
        (!rest.starts_with(char::is_alphanumeric)).then(|| id.to_owned())
    };
    [id_at(0), id_at(1).filter(|_| stem.starts_with('Y'))].into_iter().flatten().collect()
}

/// A segment's timed labels: start and end in seconds, and the label.
type Timeline<'a> = Vec<(f64, f64, &'a str)>;

struct Reader<'a> {
    rules: Rules<'a>,
    audio: HashMap<String, &'a Path>,
    listing: Listing,
}

impl Reader<'_> {
    /// Adds a segment, or with `event_s` a part of it, under the class that its labels give.
    fn add(
        &mut self,
        video: &str,
        (split, part): (&str, &str),
        excerpt: Excerpt,
        class_name: Option<String>,
    ) {
        let (class_name, file) = match (class_name, self.audio.get(video)) {
            (None, _) => return self.listing.leave_out(split, part, LeftOut::TwoClasses),
            (_, None) => return self.listing.leave_out(split, part, LeftOut::NoAudio),
            (Some(class_name), Some(file)) => (class_name, file),
        };
        self.listing.entries.push(Entry {
            id: excerpt
                .event_s
                .map_or(video.into(), |[start_s, end_s]| format!("{video}@{start_s:.3}-{end_s:.3}")),
            origin: Origin::File { path: file.into(), excerpt: Some(excerpt) },
            class_name,
            split: split.into(),
            part: part.into(),
            source_id: video.into(),
            credit: format!("YouTube video {video}, through AudioSet (Google)"),
            licence: "labels: CC BY 4.0; audio: its uploader's terms".into(),
        });
    }
}

pub(super) fn read(download: &Download, tagger: &Tagger) -> Result<Listing> {
    let rules = tagger.rules(vocabulary(download)?, download.file_named("ontology.json"))?;
    let mut reader = Reader { rules, audio: download.audio_by(video_ids), listing: Listing::default() };
    let (mut weak, mut timed) = (Vec::new(), Vec::new());
    for path in &download.tables {
        if head(path)?.contains("segment_id") {
            timed.push((
                path,
                Table::read(
                    path,
                    [&["segment_id"], &["start_time_seconds"], &["end_time_seconds"], &["label"]],
                )?,
            ));
        } else {
            weak.push(path);
        }
    }

    let mut segments = BTreeMap::<&str, (f64, &str, &str, Timeline)>::new();
    for (path, (table, [segment, start, end, label])) in &timed {
        let split = split_of(path);
        for row in table.rows() {
            let parts = row
                .text(*segment)?
                .rsplit_once('_')
                .and_then(|(video, start_ms)| Some((video, start_ms.parse::<u32>().ok()?)));
            let (video, start_ms) =
                parts.ok_or_else(|| row.error("segment_id is not <video>_<start in ms>"))?;
            let (.., timeline) =
                segments.entry(video).or_insert((f64::from(start_ms) / 1000.0, split, "", Vec::new()));
            timeline.push((row.number(*start)?, row.number(*end)?, row.text(*label)?));
        }
    }

    // Some people keep a second copy of a list, or a selection from it.
    let mut seen = HashSet::new();
    for path in weak {
        const COLUMNS: [ColumnNames; 4] =
            [&["YTID"], &["start_seconds"], &["end_seconds"], &["positive_labels"]];
        let (table, [video, start, end, labels]) = match head(path)?.contains("positive_labels") {
            true => Table::read(path, COLUMNS)?,
            // The header is a comment, and is often dropped with the other two.
            false => Table::read_headless(path, "YTID,start_seconds,end_seconds,positive_labels", COLUMNS)?,
        };
        let (split, stem) = (split_of(path), files::stem(path).to_lowercase());
        let part = ["unbalanced", "balanced"].into_iter().find(|part| stem.contains(part)).unwrap_or("");
        for row in table.rows() {
            let video = row.text(video)?;
            if let Some((_, _, own_part, _)) = segments.get_mut(video) {
                *own_part = part;
                continue;
            }
            let mids: Vec<&str> = row.text(labels)?.split(',').map(str::trim).collect();
            let class_name = match reader.rules.tag(&mids) {
                Tag::Class(name) => Some(name.to_owned()),
                Tag::TwoClasses => None,
                Tag::Unwanted => continue,
            };
            if seen.insert((video.to_owned(), split)) {
                reader.add(
                    video,
                    (split, part),
                    Excerpt { segment_s: [row.number(start)?, row.number(end)?], event_s: None },
                    class_name,
                );
            }
        }
    }

    for (video, (segment_start_s, split, part, timeline)) in segments {
        for (event_s, class_name) in events(&timeline, &reader.rules) {
            reader.add(
                video,
                (split, part),
                Excerpt { segment_s: [segment_start_s, segment_start_s + SEGMENT_S], event_s: Some(event_s) },
                class_name,
            );
        }
    }
    Ok(reader.listing)
}

/// The stretches in which the labels give one class, or (`None`) two.
fn events(timeline: &Timeline, rules: &Rules) -> Vec<([f64; 2], Option<String>)> {
    let mut times: Vec<f64> = timeline.iter().flat_map(|&(start_s, end_s, _)| [start_s, end_s]).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();
    let (mut events, mut is_interrupted) = (Vec::<([f64; 2], Option<String>)>::new(), false);
    for span in times.windows(2) {
        let sounding = timeline.iter().filter(|&&(start_s, end_s, _)| start_s <= span[0] && span[1] <= end_s);
        let mids: Vec<&str> = sounding.map(|&(.., mid)| mid).collect();
        let class_name = match rules.tag(&mids) {
            Tag::Class(name) => Some(name.to_owned()),
            Tag::TwoClasses => None,
            Tag::Unwanted => {
                is_interrupted |= rules.forbids(&mids);
                continue;
            }
        };
        match events.last_mut() {
            Some(([_, end_s], last))
                if *last == class_name && span[0] - *end_s < MAX_GAP_S && !is_interrupted =>
            {
                *end_s = span[1]
            }
            _ => events.push(([span[0], span[1]], class_name)),
        }
        is_interrupted = false;
    }
    events.retain(|([start_s, end_s], _)| end_s - start_s >= MIN_EVENT_S);
    events
}

fn vocabulary(download: &Download) -> Result<HashMap<String, String>> {
    const COLUMNS: [ColumnNames; 2] = [&["mid"], &["display_name"]];
    let weak = download.file_named("class_labels_indices.csv").map(|path| Table::read(path, COLUMNS));
    let timed = download
        .file_named("mid_to_display_name.tsv")
        .map(|path| Table::read_headless(path, "mid\tdisplay_name", COLUMNS));
    let mut name_by_mid = HashMap::new();
    for table in timed.into_iter().chain(weak) {
        let (table, [mid, name]) = table?;
        for row in table.rows() {
            name_by_mid.insert(row.text(mid)?.to_owned(), row.text(name)?.to_owned());
        }
    }
    Ok(name_by_mid)
}
