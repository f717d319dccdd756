//! The page of a run.

use std::path::{Path, PathBuf};

use maud::{Markup, html};
use seldgen_core::classes::ClassSet;
use seldgen_core::labels::{Label, LabelFile};
use seldgen_core::layout::RUN_PREDICTIONS;
use seldgen_core::statistics::{extent, spread};
use seldgen_core::{Result, corpus, files, names};
use seldgen_metrics::Metric;

use super::chart::{Axis, Plot, badge, figure, percent};
use super::sample::Sample;
use super::{Media, Page, findings, name_of, section};
use crate::run::{Epoch, Run, Test, Tested};

const MAX_SAMPLES: usize = 4;

impl Page {
    /// Its recordings are also looked for in `datasets`.
    pub(crate) fn of_run(run: &Run, datasets: &[PathBuf]) -> Result<Self> {
        let (mut media, mut found, mut sections) = (Media::default(), run.findings(), Vec::new());
        let samples = run
            .test
            .as_ref()
            .map(|test| samples(run, test, datasets, &mut media))
            .transpose()?
            .unwrap_or_default();
        // The scores are worth seeing without the data, which is often on another machine.
        found.notices.extend((run.test.is_some() && samples.is_empty()).then(|| {
            "no predictions are drawn, since they or the recordings that were tested were not found. If the datasets have moved, give them as --data".into()
        }));
        sections.push(section(
            "summary",
            "Summary",
            html! {
                @if let Some(test) = &run.test { (averages(test)) }
                (findings(&found))
                dl { @for (name, value) in run.facts() { dt { (name) } dd { (value) } } }
            },
        ));
        sections.extend((!run.epochs.is_empty()).then(|| section("learning", "Learning", curves(run))));
        sections.extend(run.test.as_ref().map(|test| section("classes", "Classes", by_class(test))));
        sections.extend((!samples.is_empty()).then(|| section("predictions", "Predictions", html! {
            p.hint { "Up to 30 s of some test recordings, in stereo and raised to full scale. Click a chart to play from there." }
            @for sample in samples { (sample) }
        })));
        let tested = run
            .test
            .as_ref()
            .map_or(String::new(), |it| format!(", tested on {}", names::count(it.files, "recording")));
        Ok(Self::new(
            "Run",
            &name_of(&run.folder),
            &(names::count(run.epochs.len(), "epoch") + &tested),
            &sections,
            media,
            found,
        ))
    }
}

fn meaning(metric: Metric) -> &'static str {
    match metric {
        Metric::ErrorRate => "Error rate",
        Metric::FScore => "F-score",
        Metric::LocalizationError | Metric::DirectionError => "Direction error",
        Metric::DistanceError => "Distance error",
        Metric::RelativeDistanceError => "Relative distance error",
        Metric::Recall => "Recall",
        Metric::Seld => "SELD score",
    }
}

/// The SELD score comes first.
fn in_order(metrics: impl Iterator<Item = Metric>) -> Vec<Metric> {
    let mut all = Vec::from_iter(metrics);
    all.sort_by_key(|&metric| metric != Metric::Seld);
    all
}

fn averages(test: &Test) -> Markup {
    html! {
        .tiles {
            @for metric in in_order(test.averaged.scores.keys().copied()) {
                .tile {
                    span { (meaning(metric)) }
                    strong { (test.averaged.scores[&metric].map_or("–".into(), |value| metric.format(value) + metric.unit().replace(" °", "°").as_str())) }
                    small { (test.interval(metric).unwrap_or_default()) }
                }
            }
        }
        p.hint { "Macro averages on the test fold, with jackknife intervals at 95 %. F-score and recall are better when higher, and the others when lower." }
    }
}

fn curves(run: &Run) -> Markup {
    let last = run.epochs.len() as f64;
    let curve = |title: &str, unit: &str, value: &dyn Fn(&Epoch) -> Option<f64>| {
        let point = |epoch: &Epoch| Some([epoch.epoch.into(), value(epoch)?]);
        let points: Vec<[f64; 2]> = run.epochs.iter().filter_map(point).collect();
        let [low, high] = extent(points.iter().map(|[_, y]| *y))?;
        let x = if last < 6.0 {
            Axis::stepped("Epoch", [0.0, last + 1.0], 1.0)
        } else {
            Axis::between("Epoch", [0.0, last])
        };
        let plot = Plot { x, y: Axis::around(unit, [low, high]) };
        let marks = html! { (plot.strokes("line", "", [points])) (plot.dots("best", "", run.best().and_then(point))) };
        Some(figure(title, "", plot.draw(9.0, marks, html! {})))
    };
    let metrics = in_order(Metric::ALL.into_iter());
    let score = |metric: Metric| {
        curve(meaning(metric), &metric.heading(), &|it| Some(metric.factor() * it.scores.get(&metric)?))
    };
    let all = [curve("Training loss", "Loss", &|it| Some(it.loss))]
        .into_iter()
        .chain(metrics.into_iter().map(score));
    html! {
        @if let Some(best) = run.best() { p.hint { "Scores are on the " (run.scored_on) " data. The dot marks the best epoch, " (best.epoch) "." } }
        .columns.three { @for chart in all.flatten() { (chart) } }
    }
}

fn by_class(test: &Test) -> Markup {
    // The error rate is pooled over the classes.
    let metrics =
        in_order(test.averaged.classwise.keys().copied().filter(|&metric| metric != Metric::ErrorRate));
    let full_width = |metric: Metric| match metric {
        Metric::FScore | Metric::Recall => 1.0,
        _ => test.averaged.classwise[&metric].iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max),
    };
    html! {
        .scroll { table.scores {
            thead { tr { th { "Class" } @for &metric in &metrics { th.numeric title=(meaning(metric)) { (metric.heading()) } } } }
            tbody {
                @for (class, name) in test.class_names.iter().enumerate() {
                    tr {
                        th { span.key { (badge(class as u32)) (name) } @if test.counts.references.get(class) == Some(&0) { small { " not in the references" } } }
                        @for &metric in &metrics {
                            @let value = test.of_class(metric, class);
                            td.numeric.filled style={ "--share:" (percent(value.unwrap_or(0.0) / full_width(metric))) } { (value.map_or("–".into(), |it| metric.format(it))) }
                        }
                    }
                }
            }
        } }
    }
}

/// Of the test recordings that are still there, unchanged.
fn samples(run: &Run, test: &Test, datasets: &[PathBuf], media: &mut Media) -> Result<Vec<Markup>> {
    let (array, classes) = (run.array()?, ClassSet::from_names(test.class_names.iter().map(String::as_str))?);
    let listing = |root: &PathBuf| {
        Ok((corpus::audio_files(std::slice::from_ref(root), array)?, corpus::label_files(root)?))
    };
    let listings: Vec<_> = datasets.iter().map(listing).collect::<Result<_>>()?;
    let find = |Tested { prediction, audio, labels, fingerprint }: &Tested| {
        let (stem, prediction) =
            (files::stem(audio), run.folder.join(RUN_PREDICTIONS).join(format!("{prediction}.csv")));
        let moved = listings.iter().filter_map(|(audio, labels)| audio.get(&stem).zip(labels.get(&stem)));
        let is_it = |(audio, labels): &(&PathBuf, &PathBuf)| {
            labels.exists() && files::fingerprint(audio).is_ok_and(|it| it == *fingerprint)
        };
        let (audio, labels) = moved.chain([(audio, labels)]).find(is_it).filter(|_| prediction.exists())?;
        Some((stem, [audio.clone(), labels.clone(), prediction]))
    };
    let found: Vec<_> = test.recordings.iter().filter_map(find).collect();
    let read = |path: &Path| -> Result<Vec<Label>> { LabelFile::read(path, None, &classes)?.into_labels() };
    let class_name = &|class: u32| test.class_names.get(class as usize).cloned().unwrap_or_default();
    let draw = |(title, [audio, labels, prediction]): &(String, [PathBuf; 3])| {
        Sample {
            title,
            audio,
            array,
            labels: &read(labels)?,
            predictions: Some(&read(prediction)?),
            class_name,
        }
        .draw(media)
    };
    spread(&found, MAX_SAMPLES).map(draw).collect()
}
