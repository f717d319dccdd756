//! From datasets on disk to batches.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array3, Axis, s};
use rand::RngExt;
use seldgen_augment::{Config, Layout, Pipeline};
use seldgen_core::audio::{Encoding, write_wav};
use seldgen_core::channels::Array;
use seldgen_core::direction::Direction;
use seldgen_core::seed::Seed;
use seldgen_dataset::{Cached, Corpus, Crops, Examples, FeatureCache, Shape, padded_chunk};
use seldgen_features::{Form, Kind, Moments, Standardiser, Targets, extract, read_audio};

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Noise whose azimuth is `first_deg` in frame 0, and a degree more in each frame after it.
fn record(audio: &Path, labels: &Path, first_deg: i32, frames: i32) {
    let (mut random, mut samples, mut wav) = (Seed::new(first_deg as u64).random(), Vec::new(), Vec::new());
    for frame in 0..frames {
        let [x, y, z] =
            Direction::from_degrees((first_deg + frame).into(), 10.0).xyz().map(|part| part as f32);
        samples.extend(
            (0..2400)
                .map(|_| random.random_range(-0.1..0.1))
                .flat_map(|sample: f32| [sample, y * sample, z * sample, x * sample]),
        );
    }
    write_wav(&mut wav, &samples, 4, Encoding::Pcm16).unwrap();
    write(audio, wav);
    // Backwards, and one row past the end, as nothing promises otherwise.
    write(
        labels,
        (0..=frames).rev().map(|frame| format!("{frame},0,0,{},10\n", first_deg + frame)).collect::<String>(),
    );
}

/// One dataset in STARSS's layout and one in the official synthetic set's, with a stem in common.
fn datasets(root: &Path) -> Vec<PathBuf> {
    let at = |name: &str| root.join(name);
    record(
        &at("real/foa_dev/a/fold1_room1_mix1.wav"),
        &at("real/metadata_dev/a/fold1_room1_mix1.csv"),
        0,
        35,
    );
    record(
        &at("real/foa_dev/b/fold3_room2_mix1.wav"),
        &at("real/metadata_dev/b/fold3_room2_mix1.csv"),
        40,
        9,
    );
    record(
        &at("synthetic/foa/fold1_room1_mix1.wav"),
        &at("synthetic/metadata/fold1_room1_mix1.csv"),
        100,
        30,
    );
    vec![at("real"), at("synthetic")]
}

/// The cached features, and how many had to be extracted.
fn fill(root: &Path, corpus: &Corpus, kind: Kind) -> (Vec<Cached>, usize) {
    let (cache, extracted) =
        (FeatureCache { folder: root.join("cache"), extractor: kind.into() }, AtomicUsize::new(0));
    let count = |is_new: bool| _ = extracted.fetch_add(is_new.into(), Ordering::Relaxed);
    (cache.fill(&Vec::from_iter(&corpus.recordings), count).unwrap(), extracted.into_inner())
}

fn examples(root: &Path, config: Config, form: Form, crops: Crops) -> seldgen_core::Result<Examples> {
    let corpus = Corpus::open(&datasets(root), Array::Foa, None)?;
    let (layout, cached) = (
        Layout { kind: Kind::LogmelIv, targets: Targets { form, classes: 1 } },
        fill(root, &corpus, Kind::LogmelIv).0,
    );
    let pipeline = Pipeline::new(config, layout.kind, None)?;
    Examples::new(
        corpus.recordings.iter().zip(cached),
        None,
        layout,
        Shape { examples: 2, fresh: 0, frames: 10, crops },
        pipeline,
        Seed::new(1),
    )
}

/// The azimuth that each example of an epoch starts at. Every frame must sound from where its label says.
fn first_azimuths(examples: &Examples, epoch: u64) -> Vec<i16> {
    let mut first_azimuths = Vec::new();
    for batch in (3 * epoch..3 * epoch + 3).map(|step| examples.batch(step).unwrap()) {
        for (features, target) in batch.features.outer_iter().zip(batch.targets.outer_iter()) {
            let labelled = |frame: usize| {
                Direction::towards([0, 1, 2].map(|axis| target[[frame, axis]].into())).unwrap()
            };
            let heard = |frame: usize| {
                let sum = |channel: usize| features.slice(s![channel, 5 * frame + 2, ..]).sum().into();
                Direction::towards([6, 4, 5].map(sum)).unwrap()
            };
            assert!((0..10).all(|frame| heard(frame).angle_deg(labelled(frame)) < 0.1));
            first_azimuths.push(labelled(0).whole_degrees().0);
        }
    }
    first_azimuths
}

#[test]
fn an_epoch_has_each_whole_chunk_once_with_its_own_labels() {
    let folder = tempfile::tempdir().unwrap();
    let examples = examples(folder.path(), Config::none(), Form::Accdoa, Crops::Fixed).unwrap();
    let epoch = |number: u64| first_azimuths(&examples, number);
    assert!(examples.steps_per_epoch() == 3 && epoch(0) != epoch(1));
    assert!(
        [0, 1, 900]
            .into_iter()
            .all(|number| BTreeSet::from_iter(epoch(number)) == [0, 10, 20, 100, 110, 120].into())
    );
}

#[test]
fn random_crops_start_at_every_frame_that_leaves_room_with_their_own_labels() {
    let folder = tempfile::tempdir().unwrap();
    let examples = examples(folder.path(), Config::none(), Form::Accdoa, Crops::Random).unwrap();
    let starts = BTreeSet::from_iter((0..80).flat_map(|epoch| first_azimuths(&examples, epoch)));
    assert_eq!(starts, (0..=25).chain(100..=120).collect());
}

#[test]
fn a_steps_batch_does_not_depend_on_the_steps_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let [unbroken, resumed] = [(); 2]
        .map(|()| examples(folder.path(), Config::default(), Form::MultiAccdoa, Crops::Fixed).unwrap());
    let batches: Vec<_> = (0..12).map(|step| unbroken.batch(step).unwrap()).collect();
    assert!([11, 4, 7, 0].into_iter().all(|step| resumed.batch(step).unwrap() == batches[step as usize]));
    assert!(batches[1..].iter().all(|batch| *batch != batches[0]));

    let refusal = examples(folder.path(), Config::none(), Form::MultiAccdoaDistance, Crops::Fixed)
        .err()
        .unwrap()
        .to_string();
    assert!(refusal.contains("fold1_room1_mix1") && refusal.contains("no distances"), "{refusal}");
}

#[test]
fn the_cache_is_reused_until_the_audio_or_the_kind_changes_or_it_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let (root, datasets) = (folder.path(), datasets(folder.path()));
    let extracted = |kind| fill(root, &Corpus::open(&datasets, Array::Foa, None).unwrap(), kind).1;
    assert_eq!([Kind::LogmelIv, Kind::LogmelIv, Kind::SalsaLite].map(extracted), [3, 0, 3]);

    let cached = seldgen_core::files::walk(&root.join("cache/logmel-iv")).unwrap();
    File::options().write(true).open(&cached[1]).unwrap().set_len(1000).unwrap();
    assert_eq!(extracted(Kind::LogmelIv), 1);

    // One changed sample, at a place that the fingerprint does not look at.
    let audio = root.join("synthetic/foa/fold1_room1_mix1.wav");
    let mut bytes = fs::read(&audio).unwrap();
    bytes[20_001] ^= 0x40;
    write(&audio, bytes);
    let corpus = Corpus::open(&datasets, Array::Foa, None).unwrap();
    let (cached, count) = fill(root, &corpus, Kind::LogmelIv);
    let expected =
        extract(Kind::LogmelIv, read_audio(&audio, Array::Foa).unwrap().each_ref().map(Vec::as_slice));
    let mut moments = Moments::new(Kind::LogmelIv);
    moments.add(expected.view());
    assert!(
        count == 1
            && cached[2].with_features(|features| features == expected).unwrap()
            && cached[2].moments().unwrap() == moments
    );
}

#[test]
fn datasets_that_do_not_belong_together_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (at, datasets) = (|name: &str| folder.path().join(name), datasets(folder.path()));
    let refusal = || Corpus::open(&datasets, Array::Foa, None).unwrap_err().to_string();
    write(&at("synthetic/metadata/fold2_room9_mix9.csv"), "0,13,0,0,0\n");
    assert!(refusal().contains("mix9.csv: has no foa audio"));
    fs::copy(at("real/foa_dev/b/fold3_room2_mix1.wav"), at("synthetic/foa/fold2_room9_mix9.wav")).unwrap();
    assert!(refusal().contains("mix9.csv: has class 13"));
    write(&at("synthetic/metadata/fold2_room9_mix9.csv"), "");
    assert!(refusal().contains("is the same recording as"));
    write(&at("real/seldgen/b/classes.toml"), "[[class]]\nname = 'hum'\n");
    assert!(refusal().contains("has the classes hum, but"));
}

#[test]
fn the_last_chunk_for_prediction_is_padded_after_standardising() {
    let standardiser =
        Standardiser::from_array(Kind::LogmelIv, Array3::from_elem((2, 7, 64), 2.0).view()).unwrap();
    let features = Array3::from_shape_fn((7, 23, 64), |(_, frame, _)| frame as f32);
    let chunk = |index| {
        padded_chunk(features.view(), index, 10, &standardiser)
            .map(|chunk| chunk.index_axis(Axis(0), 6).column(63).to_vec())
    };
    assert_eq!(chunk(2).unwrap(), [9.0, 9.5, 10.0, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6]);
    assert!(chunk(1).unwrap()[9] == 8.5 && chunk(3).is_none());
}
