//! SOFA files of room responses: SingleRoomSRIR, GeneralFIR and their relatives.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use hdf5_pure::{AttrValue, Dataset, File};
use seldgen_core::channels::Convention;
use seldgen_core::direction::{Direction, Vector, cross, difference, dot};
use seldgen_core::{Error, Result, audio, files, names};

use crate::hdf5::{self, Responses};
use crate::room::Position;
use crate::store::{Scrutiny, Source, Store, Stored, pick_channels};

/// A file with more samples than this in its four channels is checked on a sample of its responses.
const MAX_VALUES_CHECKED: usize = 1 << 26;
/// The most values in a variable other than the responses.
const MAX_VARIABLE_VALUES: u64 = 1 << 26;
/// SpatialScaper's distances for these rooms of TAU-SRIR leave out the height of the array.
const LINEAR_TAU_ROOMS: [&str; 4] = ["sa203", "sc203", "se203", "tb103"];

struct Measurements {
    responses: Responses,
    channels: [usize; 4],
    rates_hz: Vec<u32>,
    delays_samples: Vec<[usize; 4]>,
}

impl Store for Measurements {
    fn read(&self, block: Range<usize>) -> Result<Vec<Stored>> {
        let mut responses = self.responses.read(block.clone(), self.channels, 0)?;
        for (response, measurement) in responses.iter_mut().zip(block) {
            response.rate_hz = self.rates_hz[measurement];
            let (delays, taps) = (self.delays_samples[measurement], &response.samples);
            if delays != [0; 4] {
                let tap = |n: usize, c: usize| {
                    n.checked_sub(delays[c]).and_then(|n| taps.get(n)).map_or(0.0, |quad| quad[c])
                };
                let len = taps.len() + delays.into_iter().fold(0, usize::max);
                response.samples = (0..len).map(|n| [0, 1, 2, 3].map(|c| tap(n, c))).collect();
            }
        }
        Ok(responses)
    }

    fn name(&self, position: usize) -> String {
        format!("measurement {}", position + 1)
    }
}

/// Text attributes, in lower case.
struct Attributes(HashMap<String, AttrValue>);

impl Attributes {
    fn get(&self, name: &str) -> String {
        self.0.get(name).and_then(AttrValue::as_str).unwrap_or("").trim_matches(['\0', ' ']).to_lowercase()
    }
}

struct Sofa<'a> {
    path: &'a Path,
    file: File,
    variables: Vec<String>,
}

impl Sofa<'_> {
    fn checked<T>(&self, result: Result<T, hdf5_pure::Error>) -> Result<T> {
        result.map_err(|error| hdf5::damaged(self.path, error))
    }

    fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|found| found == name)
    }

    fn variable(&self, name: &str) -> Result<Dataset> {
        if !self.has(name) {
            return Err(Error::input(
                self.path,
                format!("has no {name}, so it is not a SOFA file of impulse responses"),
            ));
        }
        self.checked(self.file.dataset(name))
    }

    fn attributes(&self, name: &str) -> Result<Attributes> {
        self.checked(self.variable(name)?.attrs()).map(Attributes)
    }

    fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        let variable = self.variable(name)?;
        let shape = self.checked(variable.shape())?;
        if shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size)) > MAX_VARIABLE_VALUES {
            return Err(Error::input(
                self.path,
                format!("{name} has more than {MAX_VARIABLE_VALUES} values"),
            ));
        }
        self.checked(variable.read_f64())
    }

    /// What `take` makes of a row of `width` numbers, for each of `count` measurements. One row stands for all.
    fn rows<T>(&self, name: &str, width: usize, count: usize, take: impl Fn(&[f64]) -> T) -> Result<Vec<T>> {
        let numbers = self.numbers(name)?;
        if numbers.len() != width && numbers.len() != width * count {
            let found = names::count(numbers.len(), "value");
            return Err(Error::input(self.path, format!("{name} has {found}, for {count} measurements")));
        }
        Ok(numbers.chunks(width).cycle().take(count).map(take).collect())
    }

    /// A variable as Cartesian vectors, by its `Type`, or else that of `typed_by`.
    fn vectors(&self, name: &str, typed_by: &str, default: Vector, count: usize) -> Result<Vec<Vector>> {
        if !self.has(name) {
            return Ok(vec![default; count]);
        }
        let own = self.attributes(name)?;
        let attributes =
            if own.get("Type").is_empty() && self.has(typed_by) { self.attributes(typed_by)? } else { own };
        let is_usual =
            |unit: &String| ["m", "metre", "meter", "deg", "degree"].contains(&unit.trim_end_matches('s'));
        if let Some(unit) = names::words(&attributes.get("Units")).find(|unit| !is_usual(unit)) {
            return Err(Error::input(
                self.path,
                format!("{name} is in `{unit}`, but SOFA has metres and degrees"),
            ));
        }
        let is_spherical = match attributes.get("Type").as_str() {
            "spherical" => true,
            "cartesian" => false,
            "" => attributes.get("Units").starts_with("deg"),
            other => return Err(Error::input(self.path, format!("{name} has the unknown type `{other}`"))),
        };
        let cartesian = |row: &[f64]| match is_spherical {
            true => Direction::from_degrees(row[0], row[1]).xyz().map(|part| part * row[2]),
            false => [row[0], row[1], row[2]],
        };
        self.rows(name, 3, count, cartesian)
    }

    /// Source minus listener, in the listener's frame.
    fn positions(&self, count: usize, are_relative: bool) -> Result<Vec<Position>> {
        self.variable("SourcePosition")?;
        let sources = self.vectors("SourcePosition", "SourcePosition", [0.0; 3], count)?;
        let listeners = self.vectors("ListenerPosition", "ListenerPosition", [0.0; 3], count)?;
        let views = self.vectors("ListenerView", "ListenerView", [1.0, 0.0, 0.0], count)?;
        // The standard gives ListenerUp no type of its own, though some writers do.
        let ups = self.vectors("ListenerUp", "ListenerView", [0.0, 0.0, 1.0], count)?;
        let position = |m: usize| {
            let fault = |cause| Error::input(self.path, format!("measurement {}: {cause}", m + 1));
            let offset = if are_relative { sources[m] } else { difference(sources[m], listeners[m]) };
            let axes = Direction::towards(views[m]).zip(Direction::towards(cross(ups[m], views[m])));
            let (front, left) =
                axes.ok_or_else(|| fault("ListenerView and ListenerUp give no orientation"))?;
            let axes = [front.xyz(), left.xyz(), cross(front.xyz(), left.xyz())];
            Position::at(axes.map(|axis| dot(offset, axis)))
                .ok_or_else(|| fault("the source is at the listener, or not a number"))
        };
        (0..count).map(position).collect()
    }

    fn delays_samples(
        &self,
        responses: &Responses,
        channels: [usize; 4],
        rate_hz: u32,
    ) -> Result<Vec<[usize; 4]>> {
        if !self.has("Data.Delay") || self.numbers("Data.Delay")?.iter().all(|&delay| delay == 0.0) {
            return Ok(vec![[0; 4]; responses.count]);
        }
        let taken = |row: &[f64]| channels.map(|channel| row[channel]);
        let rows = self.rows("Data.Delay", responses.channel_count, responses.count, taken)?;
        if !rows.iter().flatten().all(|delay| (0.0..=rate_hz.into()).contains(delay)) {
            return Err(Error::input(self.path, "Data.Delay is outside 0 to 1 s"));
        }
        Ok(rows.iter().map(|row| row.map(|delay| delay.round() as usize)).collect())
    }
}

/// Opens a file. Without a `convention`, its attributes decide.
pub(crate) fn open(path: &Path, convention: Option<Convention>) -> Result<Source> {
    let file = hdf5::open(path)?;
    let variables = file.root().datasets().map_err(|error| hdf5::damaged(path, error))?;
    let sofa = Sofa { path, file, variables };
    let (global, data) = (Attributes(sofa.checked(sofa.file.root().attrs())?), sofa.attributes("Data.IR")?);
    let listener = global.get("ListenerShortName");
    let convention = convention.unwrap_or(match (listener.as_str(), data.get("Normalization").as_str()) {
        ("mic", _) => Convention::Mic,
        (_, "n3d") => Convention::AcnN3d,
        (_, "fuma") => Convention::Fuma,
        _ => Convention::AcnSn3d,
    });

    let lowest_rate_hz = audio::check_rate(
        path,
        sofa.numbers("Data.SamplingRate")?.into_iter().reduce(f64::min).unwrap_or(0.0),
    )?;
    let responses = Responses::new(path, sofa.variable("Data.IR")?, lowest_rate_hz)?;
    let channels =
        pick_channels(responses.channel_count, convention).map_err(|cause| Error::input(path, cause))?;
    let rates = sofa.rows("Data.SamplingRate", 1, responses.count, |row| audio::check_rate(path, row[0]))?;
    let rates_hz = rates.into_iter().collect::<Result<_>>()?;
    let delays_samples = sofa.delays_samples(&responses, channels, lowest_rate_hz)?;

    // SpatialScaper writes sources relative to the array, and yet a listener's position beside them.
    let from_spatialscaper = global.get("APIName") == "pysofaconventions"
        && (global.get("Comment").contains("tau-srir") || ["foa", "mic"].contains(&listener.as_str()));
    let mut positions = sofa.positions(responses.count, from_spatialscaper)?;
    let mut notices = Vec::new();
    if from_spatialscaper
        && names::words(&files::stem(path)).any(|word| LINEAR_TAU_ROOMS.contains(&word.as_str()))
    {
        positions.iter_mut().for_each(|position| position.distance_m = None);
        notices.push(format!(
            "{}: SpatialScaper's distances for this room are up to 37 % off, and are not used",
            path.display()
        ));
    }
    let is_large = responses.count * responses.len_samples * 4 > MAX_VALUES_CHECKED;
    Ok(Source {
        file: path.to_owned(),
        convention,
        positions,
        trajectories: None,
        blocks: responses.blocks(0).collect(),
        scrutiny: if is_large { Scrutiny::Sample } else { Scrutiny::Every },
        simulated: None,
        store: Box::new(Measurements { responses, channels, rates_hz, delays_samples }),
        notices,
    })
}
