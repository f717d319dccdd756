//! Fresh examples against the physics of their own labels.

use std::sync::Arc;

use ndarray::{Axis, s};
use seldgen_augment::{Config, Layout, Pipeline};
use seldgen_core::direction::Direction;
use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::statistics::median;
use seldgen_dataset::{Crops, Examples, Fresh, FreshRun, FreshSettings, Shape};
use seldgen_features::{Form, Kind, Targets};

fn open(seed: u64, keys: &[&str]) -> Fresh {
    let mut recipe = Recipe::default();
    for key in ["clips=builtin:demo", "noise=none"].iter().chain(keys) {
        recipe.merge(Recipe::from_assignment(key).unwrap());
    }
    let run = FreshRun {
        seed,
        extractor: Kind::LogmelIv.into(),
        classes: None,
        held_out_rooms: [].into(),
        example_frames: 50,
    };
    Fresh::open(&recipe.parse::<FreshSettings>().unwrap(), &run).unwrap()
}

/// In nearly dead rooms, since the standing waves of a steady tone turn its intensity.
fn examples(seed: u64) -> Examples {
    let fresh = open(
        seed,
        &[
            "simulated_rooms=3",
            "polyphony=1",
            "moving=0",
            "shoebox.rt60_s=0.05",
            "shoebox.distance_m=0.8",
            "duration=15",
        ],
    );
    let targets = Targets { form: Form::Accdoa, classes: fresh.synthesizer().classes().classes().len() };
    let shape = Shape { examples: 8, fresh: 8, frames: 50, crops: Crops::Fixed };
    let pipeline = Pipeline::new(Config::none(), Kind::LogmelIv, None).unwrap();
    Examples::new(
        [],
        Some(Arc::new(fresh)),
        Layout { kind: Kind::LogmelIv, targets },
        shape,
        pipeline,
        Seed::new(seed),
    )
    .unwrap()
}

#[test]
fn each_example_sounds_from_where_its_target_says() {
    let batch = examples(0).batch(1000).unwrap();
    for (features, target) in batch.features.outer_iter().zip(batch.targets.outer_iter()) {
        let error_deg = |frame: usize| {
            let stated =
                target.row(frame).into_shape_with_order((3, target.ncols() / 3)).unwrap().sum_axis(Axis(1));
            let own = features.slice(s![.., 5 * frame..5 * frame + 5, ..]);
            let power = own.index_axis(Axis(0), 0).mapv(|db| 10f32.powf(db / 10.0));
            let heard =
                [6, 4, 5].map(|channel| f64::from((&own.index_axis(Axis(0), channel) * &power).sum()));
            Some(
                Direction::towards([0, 1, 2].map(|axis| f64::from(stated[axis])))?
                    .angle_deg(Direction::towards(heard)?),
            )
        };
        let error = median((0..50).filter_map(error_deg));
        assert!(error.is_none_or(|it| it < 10.0), "{error:?}");
    }
    assert!(batch.targets.iter().filter(|&&it| it != 0.0).count() > 300);
}

#[test]
fn no_example_comes_twice_and_a_step_depends_only_on_the_seed() {
    let (ours, other) = (examples(0), examples(1));
    let batches = [ours.batch(0), ours.batch(1), ours.batch(2), other.batch(0)].map(Result::unwrap);
    let all: Vec<_> = batches.iter().flat_map(|batch| batch.features.outer_iter()).collect();
    assert!((0..all.len()).all(|at| all[..at].iter().all(|earlier| *earlier != all[at])));
    assert!(examples(0).batch(2).unwrap() == batches[2]);
}

#[test]
fn simulated_rooms_get_their_share_however_many_they_are() {
    let rirs = concat!("rirs=", env!("CARGO_MANIFEST_DIR"), "/../../tests/data/tau-layout/TAU-SRIR_DB");
    for (keys, expected) in [(&[][..], 170..230), (&["simulated_share=0.1"], 20..60)] {
        let fresh = open(0, &[&[rirs, "simulated_rooms=40", "moving=0"], keys].concat());
        let simulated =
            (0..400).filter(|&index| fresh.plan(index).unwrap().room.starts_with("shoebox")).count();
        assert!(expected.contains(&simulated), "{simulated}");
    }
}
