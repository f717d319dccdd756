//! Drawing the events of a scene.

mod deck;
mod motion;
#[cfg(test)]
mod tests;
mod timeline;

use rand::RngExt;
use seldgen_core::Result;
use seldgen_core::seed::Seed;
use seldgen_rirs::Room;

use self::deck::Deck;
use self::timeline::{Timeline, Wish};
use crate::clips::Library;
use crate::plan::{Event, Variety};
use crate::settings::{Settings, frames};

/// How much of a layer its events and their least gaps may take, on average.
const MAX_SHARE_WITH_GAPS: f64 = 0.85;

/// The index of a mixture's room. Rooms are dealt evenly.
pub(crate) fn room_of(settings: &Settings, room_count: usize, mixture: u32) -> usize {
    deck::in_shuffled_rounds(settings.root_seed().named("rooms"), room_count, mixture.into())
}

/// Draws events from one library: the labelled ones, or the interferers.
pub(crate) struct Planner {
    seed: Seed,
    deck: Deck,
    timeline: Timeline,
    max_frames: u32,
}

impl Planner {
    pub fn new(settings: &Settings, library: &Library, purpose: &str, polyphony: u32) -> Result<Self> {
        let seed = settings.root_seed().named(purpose);
        let layers = if settings.same_class_overlap {
            polyphony as usize
        } else {
            library.groups.len().min(polyphony as usize)
        };
        let timeline = Timeline {
            frames: frames(settings.duration),
            layers,
            min_gap_frames: frames(settings.min_gap_s),
        };
        let max_frames = frames(settings.max_event_s).min(timeline.frames);
        let mean_speed = (settings.playback_speed.low + settings.playback_speed.high) / 2.0;
        let cards_for = |mean_clip_frames: f64| {
            let (all_frames, event_frames) =
                (layers as f64 * f64::from(timeline.frames), mean_clip_frames / mean_speed);
            // With short clips and long gaps a layer is full before it is that busy, and more would only be cropped.
            let fitting =
                settings.busy.max(MAX_SHARE_WITH_GAPS) / (event_frames + f64::from(timeline.min_gap_frames));
            all_frames * fitting.min(settings.busy / event_frames)
        };
        let deck = Deck::new(library, seed.named("deck"), max_frames, cards_for)?;
        Ok(Self { seed, deck, timeline, max_frames })
    }

    /// The events of the mixture with this index, by onset. They keep away from those of `beside`.
    pub fn events(
        &self,
        settings: &Settings,
        library: &Library,
        room: &Room,
        mixture: u32,
        beside: &[Event],
    ) -> Result<Vec<Event>> {
        let seed = self.seed.at(mixture.into());
        let vary = |(index, card): (usize, u64)| {
            let (plain, mut random) = (library.clip(index)?, seed.named("variety").at(card).random());
            let mut variety = Variety::draw(settings, &mut random);
            let plain_frames = (self.max_frames * u32::from(variety.speed_percent)).div_ceil(100);
            variety.part = plain.is_outline().then(|| plain.draw_part(plain_frames, &mut random));
            Ok((index, library.varied(index, &variety)?, variety))
        };
        let hand =
            self.deck.hand(library, mixture)?.into_iter().zip(0..).map(vary).collect::<Result<Vec<_>>>()?;
        let wish = |card: usize| Wish {
            frames: hand[card].1.frames().min(self.max_frames),
            bundle: if settings.same_class_overlap { card } else { library.class(hand[card].0) },
        };
        let wishes: Vec<Wish> = (0..hand.len()).map(wish).collect();

        let mut events: Vec<Event> = Vec::new();
        // Events come by onset, so one that has ended can meet no later one.
        let (mut sounding, mut sounding_beside, mut later_beside) = (Vec::new(), Vec::new(), beside);
        for (card, slot) in self.timeline.arrange(&wishes, &mut seed.named("times").random()) {
            // Separate streams, so that switching motion on changes nothing else about a scene.
            let [mut sound, mut space] =
                ["sound", "space"].map(|purpose| seed.named(purpose).at(card as u64).random());
            let ((index, clip, variety), slot_frames) = (&hand[card], slot.end - slot.start);
            let excerpt = clip.excerpt(sound.random_range(0..=clip.frames() - slot_frames), slot_frames);
            let class = &library.classes.classes()[library.class(*index)];
            let moves =
                class.moves.unwrap_or(space.random::<f64>() < settings.moving) && settings.moving > 0.0;
            let is_long_enough = excerpt.len() >= frames(settings.min_moving_s) as usize;
            let speed_deg_per_s =
                (moves && is_long_enough).then(|| settings.speed_deg_per_s.draw(&mut space));
            let (onset_frame, frames) = (slot.start, excerpt.end - excerpt.start);
            let started = later_beside.partition_point(|other| other.onset_frame < onset_frame + frames);
            sounding_beside.extend(later_beside.split_off(..started).expect("the point lies within"));
            let goes_on = |other: &Event| other.onset_frame + other.frames > onset_frame;
            sounding_beside.retain(|other| goes_on(other));
            sounding.retain(|&at| goes_on(&events[at]));
            let others = sounding.iter().map(|&at| &events[at]).chain(sounding_beside.iter().copied());
            let stops = motion::place(room, (onset_frame, frames), speed_deg_per_s, others, &mut space);
            sounding.push(events.len());
            events.push(Event {
                clip: library.entry(*index).id.clone(),
                variety: variety.clone(),
                class: library.class(*index) as u32,
                class_name: class.name.clone(),
                onset_frame,
                frames,
                clip_frame: excerpt.start,
                pauses: clip.pauses(excerpt),
                level_db: settings.level_db.draw(&mut sound),
                stops,
            });
        }
        Ok(events)
    }
}
