//! Finding the rooms in what the user pointed at, by file names alone.

use std::path::{Path, PathBuf};

use seldgen_core::channels::{Array, Convention};
use seldgen_core::seed::Seed;
use seldgen_core::{AtPath, Error, Result, files, names};

use crate::store::Source;
use crate::{Request, shoebox, sofa, tau, wav_folder};

/// A SOFA file or a `positions.csv`: one room in one format.
#[derive(Clone)]
pub(crate) struct Listing {
    file: PathBuf,
    /// The format that the name ends in, as in `hall_mic.sofa` or `hall/foa/positions.csv`.
    marked: Option<Array>,
    asked: Option<Convention>,
}

impl Listing {
    /// As a room that has no other format.
    fn open_alone(&self) -> Result<Source> {
        self.open(self.asked.or((self.marked == Some(Array::Mic)).then_some(Convention::Mic)))
    }

    fn open(&self, convention: Option<Convention>) -> Result<Source> {
        let open = if files::has_extension(&self.file, &["sofa"]) { sofa::open } else { wav_folder::open };
        open(&self.file, convention)
    }
}

pub(crate) enum Kind {
    Tau(PathBuf),
    Shoebox(Seed),
    Single(Listing),
    Pair { foa: Listing, mic: Listing },
}

/// A room that has not been opened.
pub(crate) struct Found {
    pub name: String,
    pub number: u32,
    /// The folder in which the room has its name.
    place: PathBuf,
    pub kind: Kind,
}

impl Found {
    fn at(file: &Path, asked: Option<Convention>) -> Option<Self> {
        let folder = file.parent()?;
        if let Some((number, name)) = tau::room_of(file) {
            return Some(Self { name, number, place: folder.to_owned(), kind: Kind::Tau(file.to_owned()) });
        }
        let (name, mut place) = match files::name(file).to_lowercase().as_str() {
            "positions.csv" => (files::name(folder), folder.parent().unwrap_or(folder)),
            _ if files::has_extension(file, &["sofa", "csv"]) => (files::stem(file), folder),
            _ => return None,
        };
        let (start, last_word) = name.rsplit_once(['_', '-', '.', ' ']).unwrap_or(("", &name));
        let marked = [Array::Foa, Array::Mic]
            .into_iter()
            .find(|array| last_word.eq_ignore_ascii_case(&array.to_string()));
        let name = match marked {
            None => name.clone(),
            Some(_) if !start.is_empty() => start.to_owned(),
            Some(_) => {
                let name = files::name(place);
                place = place.parent().unwrap_or(place);
                name
            }
        };
        let kind = Kind::Single(Listing { file: file.to_owned(), marked, asked });
        Some(Self { number: number_for(&name), name, place: place.to_owned(), kind })
    }

    fn answers_to(&self, wanted: &str) -> bool {
        let key = names::key(wanted);
        ["", "foa", "mic"].iter().any(|mark| names::key(&self.name) + mark == key)
            || matches!(&self.kind, Kind::Tau(file) if wanted.parse() == Ok(self.number)
                || names::key(&files::stem(file)).ends_with(&key) && key.len() > names::key(&self.name).len())
    }

    /// Opens the room in one format.
    pub fn open(&self, array: Array, request: &Request) -> Result<Source> {
        let source = match (&self.kind, array) {
            (Kind::Tau(file), _) => tau::open(file, self.number, array),
            (Kind::Shoebox(seed), _) => Ok(shoebox::open(&self.name, &request.shoebox, *seed, array)),
            (Kind::Pair { foa, .. }, Array::Foa) => {
                foa.open(foa.asked.filter(|asked| asked.array() == array))
            }
            (Kind::Pair { mic, .. }, Array::Mic) => mic.open(Some(Convention::Mic)),
            (Kind::Single(listing), _) => listing.open_alone(),
        }?;
        match source.convention.array() {
            found if found == array => Ok(source),
            found => Err(source.fault(format!(
                "is read as {}, so it cannot give {array}. Use `--format {found}`, or --rir-format if it is misread; \
                 for both formats, give a pair named {1}_foa and {1}_mic",
                source.convention, self.name
            ))),
        }
    }
}

/// Five digits, which keeps clear of the room numbers of STARSS and TAU-SRIR.
fn number_from(identity: Seed) -> u32 {
    10_000 + (identity.digest() % 90_000) as u32
}

fn number_for(name: &str) -> u32 {
    number_from(Seed::new(0).named(&names::key(name)))
}

/// The rooms that a request asks for.
pub(crate) fn rooms(request: &Request, notices: &mut Vec<String>) -> Result<Vec<Found>> {
    let Request { sources, conventions, .. } = request;
    if conventions.len() > 1 && conventions.len() != sources.len() {
        let (given, needed) = (conventions.len(), names::count(sources.len(), "source"));
        return Err(Error::Setting(format!(
            "rir_format has {given} values for {needed}: give one, or one for each"
        )));
    }
    let (mut rooms, mut seen, mut simulated) = (Vec::<Found>::new(), std::collections::HashSet::new(), 0);
    for (index, source) in sources.iter().enumerate() {
        if let Some(name) = files::builtin(source) {
            simulated += shoebox::count_in(name)?;
            continue;
        }
        let asked = conventions.get(index).or(conventions.first()).copied();
        for file in files_in(source)? {
            if seen.insert(file.canonicalize().at(&file)?) {
                let expected = "is not a .sofa file, a positions.csv or a rirs_NN_<room>.mat of TAU-SRIR";
                add(&mut rooms, Found::at(&file, asked).ok_or_else(|| Error::input(&file, expected))?);
            }
        }
    }
    tell_apart(&mut rooms);
    rooms.extend((1..=simulated).map(|count| {
        let seed = request.seed.at(count.into());
        Found {
            name: shoebox::simulated_room_name(count),
            number: number_from(seed),
            place: PathBuf::new(),
            kind: Kind::Shoebox(seed),
        }
    }));
    keep_wanted(&mut rooms, &request.rooms, notices)?;
    // The order in which the sources were given does not change the mixtures.
    rooms.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(rooms)
}

/// The name and the formats of each room that a request asks for. No response is read.
pub fn list_rooms(request: &Request) -> Result<Vec<(String, Vec<Array>)>> {
    let formats = |kind: &Kind| match kind {
        // One that cannot be opened will say why when it is asked for any format.
        Kind::Single(listing) => {
            vec![listing.open_alone().map_or(Array::Foa, |source| source.convention.array())]
        }
        _ => Array::ALL.into(),
    };
    Ok(rooms(request, &mut Vec::new())?.into_iter().map(|room| (room.name, formats(&room.kind))).collect())
}

fn keep_wanted(rooms: &mut Vec<Found>, wanted: &[String], notices: &mut Vec<String>) -> Result<()> {
    let missing: Vec<&String> =
        wanted.iter().filter(|name| !rooms.iter().any(|room| room.answers_to(name))).collect();
    // A recipe lists rooms of TAU-SRIR by number, and still runs when only some were extracted.
    let is_not_extracted = |name: &str| {
        missing.len() < wanted.len() && name.parse().is_ok_and(|number| tau::ROOM_NUMBERS.contains(&number))
    };
    if let Some(unknown) = missing.iter().find(|name| !is_not_extracted(name)) {
        let known = names::list(rooms.iter().map(|room| &room.name));
        return Err(Error::Mismatch(format!("there is no room `{unknown}`; the rooms are {known}")));
    } else if !missing.is_empty() {
        notices.push(format!(
            "these rooms of TAU-SRIR are missing, so the others share their mixtures: {}",
            names::list(missing)
        ));
    }
    rooms.retain(|room| wanted.is_empty() || wanted.iter().any(|name| room.answers_to(name)));
    Ok(())
}

/// Whether a file's name says that it has or lists a room's responses.
pub fn is_room(file: &Path) -> bool {
    tau::room_of(file).is_some()
        || files::has_extension(file, &["sofa"])
        || files::name(file).eq_ignore_ascii_case("positions.csv")
}

fn files_in(source: &Path) -> Result<Vec<PathBuf>> {
    // A room is named after its folder, which `.` and `..` do not show.
    let source =
        if source.file_name().is_some() { std::path::absolute(source) } else { source.canonicalize() }
            .at(source)?;
    if !source.metadata().at(&source)?.is_dir() {
        return Ok(vec![source]);
    }
    let mut found = files::walk(&source)?;
    found.retain(|file| is_room(file));
    if found.is_empty() {
        let expected = "positions.csv, .sofa files, or TAU-SRIR's rirs_NN_<room>.mat (unzipped)";
        return Err(Error::input(&source, format!("holds no responses: expected {expected}")));
    }
    Ok(found)
}

/// Adds a room, or joins it to its other format.
fn add(rooms: &mut Vec<Found>, new: Found) {
    for room in rooms.iter_mut().filter(|room| room.name == new.name) {
        if let (Kind::Single(a), Kind::Single(b)) = (&room.kind, &new.kind)
            && a.marked.zip(b.marked).is_some_and(|(a, b)| a != b)
            && room.place == new.place
        {
            let (foa, mic) = if a.marked == Some(Array::Foa) { (a, b) } else { (b, a) };
            room.kind = Kind::Pair { foa: foa.clone(), mic: mic.clone() };
            return;
        }
    }
    rooms.push(new);
}

/// Puts the folder's name before a name that several rooms have, and a count after it if that is not enough.
fn tell_apart(rooms: &mut [Found]) {
    let qualifiers: [fn(&Found, usize) -> String; 2] = [
        |room, _| format!("{}/{}", files::name(&room.place), room.name),
        |room, count| format!("{}#{count}", room.name),
    ];
    for qualified in qualifiers {
        let keys: Vec<String> = rooms.iter().map(|room| names::key(&room.name)).collect();
        for (index, room) in rooms.iter_mut().enumerate() {
            let namesakes = |among: &[String]| among.iter().filter(|&key| *key == keys[index]).count();
            if namesakes(&keys) > 1 {
                room.name = qualified(room, namesakes(&keys[..=index]));
                if !matches!(room.kind, Kind::Tau(_)) {
                    room.number = number_for(&room.name);
                }
            }
        }
    }
}
