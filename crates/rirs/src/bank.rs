//! The bank: rooms, and their responses on demand.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use seldgen_core::cache::{Cache, Weigh};
use seldgen_core::channels::{Array, Convention, Quad};
use seldgen_core::seed::Seed;
use seldgen_core::staging::Staging;
use seldgen_core::statistics::median;
use seldgen_core::{Result, names};

use crate::check::{self, Verdict, Witness};
use crate::discover::{self, Found, Kind};
use crate::paths;
use crate::response::Response;
use crate::room::Room;
use crate::shoebox::ShoeboxRanges;
use crate::spill::Spill;
use crate::store::{BlockKey, Scrutiny, Source};

/// One format of the largest room of TAU-SRIR takes 712 MiB.
const CACHE_BYTES_PER_ARRAY: usize = 760 << 20;
/// Simulated responses are quickly made again.
const SIMULATED_CACHE_BYTES_PER_ARRAY: usize = 128 << 20;
/// Up to here, each of many processes can afford its own copy of the measured responses.
const SMALL_BANK_BYTES: usize = 128 << 20;
/// How many responses are measured, at least, in a source that is too large to check whole.
const SAMPLE_RESPONSES: usize = 200;
/// A block's responses are often neighbours, so one large block would not stand for the room.
const MIN_SAMPLE_BLOCKS: usize = 4;

/// How the refusal of a bank whose sound disagrees with its positions ends.
pub const TRUST_ADVICE: &str = ". --trust-positions renders it as it is";

/// What to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Files, folders, or `builtin:shoebox[:N]`.
    pub sources: Vec<PathBuf>,
    /// How their channels are stored: none to go by the sources, one for all, or one for each.
    pub conventions: Vec<Convention>,
    /// The rooms to keep; none for all.
    pub rooms: Vec<String>,
    /// The formats that will be asked for. Levels refer to the first.
    pub arrays: Vec<Array>,
    /// Skips the comparison of the responses with their positions.
    pub trust_positions: bool,
    /// What simulated rooms are like.
    pub shoebox: ShoeboxRanges,
    /// Which simulated rooms are drawn.
    pub seed: Seed,
}

struct Block(Vec<Arc<Response>>);

impl Weigh for Block {
    fn bytes(&self) -> usize {
        self.0
            .iter()
            .map(|response| size_of::<Response>() + response.samples.capacity() * size_of::<Quad>())
            .sum()
    }
}

/// Blocks of responses, by room, format and index of the block.
struct Blocks {
    cache: Cache<BlockKey, Block>,
    /// The size of all the surveyed sources, going by the responses that stood for them.
    surveyed_bytes: AtomicUsize,
}

impl Blocks {
    fn get(&self, room: usize, source: &Source, block: usize) -> Result<Arc<Block>> {
        self.cache.get_or_try((room, source.convention.array(), block), || source.read(block).map(Block))
    }

    /// The direct sound and energy of the responses that stand for a source.
    fn survey(&self, room: usize, source: &Source) -> Result<(Vec<Witness>, Vec<f64>)> {
        let stride = match source.scrutiny {
            Scrutiny::Sample => (source.positions.len() / SAMPLE_RESPONSES)
                .min(source.blocks.len() / MIN_SAMPLE_BLOCKS)
                .max(1),
            _ => 1,
        };
        let measure = |block: usize| {
            let responses = self.get(room, source, block)?;
            self.surveyed_bytes
                .fetch_add(stride.min(source.blocks.len() - block) * responses.bytes(), Ordering::Relaxed);
            let measure = |(response, position): (&Arc<Response>, usize)| {
                let witness = Witness {
                    position,
                    stated: source.positions[position].direction,
                    direct: response.direct,
                };
                (witness, source.convention.array().omni_energy(&response.samples))
            };
            Ok(responses.0.iter().zip(source.blocks[block].clone()).map(measure).collect::<Vec<_>>())
        };
        let measured: Vec<Result<_>> =
            (0..source.blocks.len()).into_par_iter().step_by(stride).map(measure).collect();
        Ok(measured.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip())
    }
}

/// Rooms with their responses. It can be shared between threads.
pub struct Bank {
    rooms: Vec<Room>,
    /// For each room, its gain and a source for each format.
    holdings: Vec<(f32, Vec<Source>)>,
    blocks: Blocks,
    spill: OnceLock<Spill>,
    notices: Vec<String>,
}

impl Bank {
    /// Finds the rooms and checks them against their positions.
    pub fn open(request: &Request) -> Result<Self> {
        request.shoebox.validate()?;
        let mut notices = Vec::new();
        let found = discover::rooms(request, &mut notices)?;
        let all_simulated = found.iter().all(|room| matches!(room.kind, Kind::Shoebox(_)));
        let bytes_per_array =
            if all_simulated { SIMULATED_CACHE_BYTES_PER_ARRAY } else { CACHE_BYTES_PER_ARRAY };
        let blocks =
            Blocks { cache: Cache::new(bytes_per_array * request.arrays.len()), surveyed_bytes: 0.into() };
        let opened: Vec<_> = found
            .par_iter()
            .enumerate()
            .map(|(index, found)| open_room(index, found, request, &blocks))
            .collect();
        let mut bank =
            Self { rooms: Vec::new(), holdings: Vec::new(), blocks, spill: OnceLock::new(), notices };
        let mut numbers = HashSet::new();
        for outcome in opened {
            let (mut room, gain, mut sources) = outcome?;
            while !numbers.insert(room.number) && room.tau_folder.is_none() {
                room.number += 1;
            }
            bank.notices.extend(sources.iter_mut().flat_map(|source| source.notices.drain(..)));
            bank.rooms.push(room);
            bank.holdings.push((gain, sources));
        }
        bank.notices.dedup();
        Ok(bank)
    }

    /// From now on, keeps the measured responses that are asked for in a folder, which other processes may share.
    /// That is for work that jumps between more rooms than fit into memory.
    pub fn spill_into(&self, staging: Staging) {
        self.spill.get_or_init(|| Spill::new(staging, self.fingerprint(|_| true)));
        self.blocks.cache.clear();
    }

    /// Whether several processes had better [share](Self::spill_into) its measured responses than each hold them.
    pub fn is_large(&self) -> bool {
        self.blocks.surveyed_bytes.load(Ordering::Relaxed) > SMALL_BANK_BYTES
    }

    /// The rooms, sorted by name. Other methods take an index into them.
    pub fn rooms(&self) -> &[Room] {
        &self.rooms
    }

    /// What the user should know about the sources.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The factor that gives a room's median response an energy of 1. It is one number for the whole room, so
    /// that far sources stay quieter than near ones.
    pub fn gain(&self, room: usize) -> f32 {
        self.holdings[room].0
    }

    fn source(&self, room: usize, array: Array) -> &Source {
        self.holdings[room]
            .1
            .iter()
            .find(|source| source.convention.array() == array)
            .expect("a requested format")
    }

    /// How a room's files are read. It panics as [`Self::responses`] does.
    pub fn convention(&self, room: usize, array: Array) -> Convention {
        self.source(room, array).convention
    }

    /// The responses at some positions of a room.
    ///
    /// # Panics
    /// If `array` was not in the request, or an index is out of range.
    pub fn responses(&self, room: usize, array: Array, positions: &[usize]) -> Result<Vec<Arc<Response>>> {
        let (source, mut held, mut spilled) = (self.source(room, array), HashMap::new(), HashMap::new());
        let response = |&position: &usize| {
            let index = source.blocks.partition_point(|block| block.end <= position);
            let within = position - source.blocks[index].start;
            if let Some(spill) = self.spill.get().filter(|_| self.rooms[room].simulated.is_none()) {
                if let Entry::Vacant(slot) = spilled.entry(position) {
                    slot.insert(Arc::new(spill.get((room, array, index), within, || source.read(index))?));
                }
                return Ok(spilled[&position].clone());
            }
            if let Entry::Vacant(slot) = held.entry(index) {
                slot.insert(self.blocks.get(room, source, index)?);
            }
            Ok(held[&index].0[within].clone())
        };
        positions.iter().map(response).collect()
    }

    /// A number that changes with the rooms' names, positions, channel conventions and levels, but not with
    /// where their files lie. Only those count that `counts` picks.
    pub fn fingerprint(&self, counts: fn(&Room) -> bool) -> u64 {
        let mut hash = Seed::new(0);
        for (room, (gain, sources)) in self.rooms.iter().zip(&self.holdings).filter(|(room, _)| counts(room))
        {
            // In tenths of a dB, since the last bits depend on the processor.
            hash = hash.at((200.0 * gain.log10()).round() as i64 as u64);
            hash = sources
                .iter()
                .fold(hash.named(&room.name), |hash, source| hash.named(&source.convention.to_string()));
            for position in room.usable.iter().map(|&index| room.positions[index]) {
                let [x, y, z] = position.direction.xyz();
                hash = [x, y, z, position.distance_m.unwrap_or(0.0)]
                    .iter()
                    .fold(hash, |hash, part| hash.at(part.to_bits()));
            }
            hash = room.paths.iter().fold(hash, |hash, path| hash.at(path.length_deg().to_bits()));
        }
        hash.digest()
    }
}

fn open_room(
    index: usize,
    found: &Found,
    request: &Request,
    blocks: &Blocks,
) -> Result<(Room, f32, Vec<Source>)> {
    let mut sources =
        request.arrays.iter().map(|&array| found.open(array, request)).collect::<Result<Vec<_>>>()?;
    let positions = sources[0].positions.clone();
    let (mut gain, mut strays) = (None, HashSet::new());
    for source in &mut sources {
        if let Scrutiny::Needless { median_energy } = source.scrutiny {
            gain = Some(median_energy.sqrt().recip() as f32);
            continue;
        }
        let same_place =
            |index: usize| source.positions[index].direction.angle_deg(positions[index].direction) < 1.0;
        if source.positions.len() != positions.len() || !(0..positions.len()).all(same_place) {
            return Err(source
                .fault("does not list the same positions, in the same order, as the room's other format"));
        }
        let (witnesses, energies) = blocks.survey(index, source)?;
        match median(energies) {
            Some(energy) if energy > 0.0 => gain.get_or_insert(energy.sqrt().recip() as f32),
            _ => return Err(source.fault("has no sound in its omnidirectional channel")),
        };
        if !request.trust_positions {
            strays.extend(check_positions(source, &witnesses)?);
        }
    }
    let is_usable = |position: &usize| !strays.contains(position);
    let usable: Vec<usize> = (0..positions.len()).filter(is_usable).collect();
    let paths = match sources[0].trajectories.take() {
        Some(mut trajectories) => {
            trajectories.iter_mut().for_each(|trajectory| trajectory.retain(is_usable));
            paths::along(&positions, &trajectories)
        }
        None => paths::through_cloud(&positions, &usable),
    };
    let tau_folder = if let Kind::Tau(file) = &found.kind { file.parent().map(PathBuf::from) } else { None };
    let room = Room {
        name: found.name.clone(),
        number: found.number,
        positions,
        usable,
        paths,
        tau_folder,
        simulated: sources[0].simulated.take(),
    };
    Ok((room, gain.expect("a format was requested"), sources))
}

/// Refuses a source whose labels would be wrong, and returns the few positions that should be left out.
fn check_positions(source: &mut Source, witnesses: &[Witness]) -> Result<Vec<usize>> {
    let name = |position| source.store.name(position);
    let (notice, strays) =
        match check::judge(witnesses, source.convention, source.scrutiny == Scrutiny::Every, name) {
            Verdict::Disagrees(why) => {
                return Err(source.fault(why + TRUST_ADVICE));
            }
            Verdict::Doubtful(why) => (why, Vec::new()),
            Verdict::Agrees { strays } if strays.is_empty() => return Ok(Vec::new()),
            Verdict::Agrees { strays } => {
                let named = names::list(
                    strays.iter().map(|&(position, error)| format!("{} ({error:.0}°)", name(position))),
                );
                (
                    format!("left out, because the direct sound is far from the stated position: {named}"),
                    strays,
                )
            }
        };
    source.notices.push(format!("{}: {notice}", source.file.display()));
    Ok(strays.into_iter().map(|(position, _)| position).collect())
}
