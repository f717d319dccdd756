//! The generator, with its inputs open.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use seldgen_core::classes::ClassSet;
use seldgen_core::labels::Label;
use seldgen_core::layout::Format;
use seldgen_core::turn::Turn;
use seldgen_core::{Error, FORMAT_VERSION, Result, names};
use seldgen_rirs::{Bank, Request, Room};

use crate::clips::{Library, select};
use crate::noise::Backgrounds;
use crate::plan::{Interference, Plan};
use crate::planner::{self, Planner};
use crate::render::{Mixture, Renderer, Stage};
use crate::replay;
use crate::settings::{Settings, frames};
use crate::summary::SkippedClip;

/// A library, and the planner that deals from it.
struct Cast {
    library: Library,
    planner: Planner,
}

/// Plans and renders any mixture of a subset, in any order and from any thread.
pub struct Synthesizer {
    settings: Settings,
    bank: Bank,
    targets: Cast,
    interferers: Option<Cast>,
    backgrounds: Backgrounds,
    renderer: Renderer,
    has_distances: bool,
    notices: Vec<String>,
}

impl Synthesizer {
    /// Opens and checks the inputs.
    pub fn new(settings: Settings) -> Result<Self> {
        settings.validate()?;
        let mut notices = Vec::new();
        if settings.is_test() && settings.split.as_deref().is_some_and(|split| split != "test") {
            notices
                .push(format!("the test fold takes its clips from `{}`, not from `test`", settings.split()));
        }
        // Listing the clips is quick, so a slip there shows before the responses are read.
        let targets = select::targets(&settings, &mut notices)?;
        let interferers = (!settings.interferers.is_empty())
            .then(|| select::interferers(&settings, &targets, &mut notices))
            .transpose()?;
        let bank = Bank::open(&Request {
            sources: settings.rirs.clone(),
            conventions: settings.rir_format.clone(),
            rooms: settings.rooms.clone(),
            arrays: settings.arrays(),
            trust_positions: settings.trust_positions,
            shoebox: settings.shoebox.clone(),
            seed: settings.root_seed().named("shoebox"),
        })?;
        notices.extend_from_slice(bank.notices());
        let backgrounds = Backgrounds::open(&settings, bank.rooms(), &mut notices)?;
        let cast = |selection, purpose: &str, polyphony: u32| {
            let library = Library::new(selection)?;
            Ok::<_, Error>(Cast { planner: Planner::new(&settings, &library, purpose, polyphony)?, library })
        };
        let targets = cast(targets, "events", settings.polyphony)?;
        let interferers = interferers.map(|selection| cast(selection, "interferers", 1)).transpose()?;

        let rooms_where = |holds: &dyn Fn(&Room) -> bool| {
            bank.rooms().iter().filter(|room| holds(room)).map(|room| &room.name).collect::<Vec<_>>()
        };
        let is_static_by_choice = |room: &Room| room.simulated.is_some() && settings.shoebox.paths == 0;
        let sparse = rooms_where(&|room| room.paths.is_empty() && !is_static_by_choice(room));
        if settings.moving > 0.0 && !sparse.is_empty() {
            notices.push(format!(
                "positions are too sparse to move between in {}: events there are static",
                names::list(sparse)
            ));
        }
        let unmeasured =
            rooms_where(&|room| room.usable.iter().any(|&index| room.positions[index].distance_m.is_none()));
        if !settings.no_distance && !unmeasured.is_empty() {
            notices.push(format!(
                "labels have no distance column, since distances are missing in {}",
                names::list(&unmeasured)
            ));
        }
        let has_distances = unmeasured.is_empty();
        Ok(Self {
            settings,
            bank,
            targets,
            interferers,
            backgrounds,
            renderer: Renderer::new(),
            has_distances,
            notices,
        })
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The classes that labels refer to.
    pub fn classes(&self) -> &ClassSet {
        &self.targets.library.classes
    }

    /// The rooms.
    pub fn rooms(&self) -> &[Room] {
        self.bank.rooms()
    }

    /// Their responses.
    pub fn bank(&self) -> &Bank {
        &self.bank
    }

    /// What the user should know about the inputs.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The clips that have proved unreadable or silent so far.
    pub fn skipped_clips(&self) -> Vec<SkippedClip> {
        self.libraries().flat_map(Library::skipped).collect()
    }

    /// The index of the room of the mixture with this number. Mixtures count from 1.
    pub fn room_of(&self, number: u32) -> usize {
        planner::room_of(&self.settings, self.rooms().len(), number - 1)
    }

    /// Draws the scene of the mixture with this number.
    pub fn plan(&self, number: u32) -> Result<Plan> {
        self.plan_in(self.room_of(number), number)
    }

    /// The same, in the room with this index.
    pub fn plan_in(&self, room: usize, number: u32) -> Result<Plan> {
        let (settings, index) = (&self.settings, number - 1);
        let draw = |cast: &Cast, beside| {
            cast.planner.events(settings, &cast.library, &self.rooms()[room], index, beside)
        };
        let seed = |purpose: &str| settings.root_seed().named(purpose).at(index.into());
        let events = draw(&self.targets, &[])?;
        let interferers = self.interferers.as_ref().map(|cast| draw(cast, &events)).transpose()?;
        let mut random = seed("turn").random();
        let turn = Turn { mirrored: random.random(), yaw_deg: random.random_range(-180..180) };
        Ok(Plan {
            format_version: FORMAT_VERSION,
            number,
            room: self.rooms()[room].name.clone(),
            frames: frames(settings.duration),
            turn: (settings.turn && !settings.format.contains(&Format::Mic)).then_some(turn),
            interference: interferers
                .map(|events| Interference { sir_db: settings.sir.draw(&mut seed("sir").random()), events }),
            noise: self.backgrounds.draw(settings, room, frames(settings.duration), seed("noise")),
            events,
        })
    }

    /// Renders a plan. One that does not fit the inputs is refused.
    pub fn render(&self, plan: &Plan) -> Result<Mixture> {
        let stage = self
            .stage(plan)
            .map_err(|cause| Error::Mismatch(format!("the plan of mixture {}: {cause}", plan.number)))?;
        self.renderer.render(stage, plan, &self.settings)
    }

    /// A plan's labels.
    pub fn labels(&self, plan: &Plan) -> Vec<Label> {
        plan.labels(self.has_distances && !self.settings.no_distance)
    }

    /// What a plan refers to, or why it does not fit.
    pub(crate) fn stage(&self, plan: &Plan) -> Result<Stage<'_>, String> {
        let room = self.rooms().binary_search_by(|room| room.name.cmp(&plan.room));
        let stage = Stage {
            bank: &self.bank,
            room: room.map_err(|_| format!("the room `{}` is not among the responses", plan.room))?,
            clips: &self.targets.library,
            interferers: self.interferers.as_ref().map(|cast| &cast.library),
            backgrounds: &self.backgrounds,
            has_mic: self.settings.format.contains(&Format::Mic),
        };
        replay::verify(plan, stage).map(|()| stage)
    }

    /// The labelled clips, then the interferers.
    pub(crate) fn libraries(&self) -> impl Iterator<Item = &Library> {
        [&self.targets].into_iter().chain(&self.interferers).map(|cast| &cast.library)
    }

    /// The splits that its labelled clips are from. One without a split has the empty name.
    pub fn clip_splits(&self) -> BTreeSet<&str> {
        self.targets.library.splits()
    }

    /// For each kind of input, a number that changes with it but not with where it lies.
    /// Of the rooms, only those count that `counts` picks.
    pub fn fingerprints(&self, counts: fn(&Room) -> bool) -> BTreeMap<String, u64> {
        let libraries =
            ["clips", "interferers"].into_iter().zip(self.libraries().map(|library| library.fingerprint));
        let others = [("rirs", self.bank.fingerprint(counts)), ("noise", self.backgrounds.fingerprint())];
        libraries.chain(others).map(|(key, fingerprint)| (key.to_owned(), fingerprint)).collect()
    }
}
