//! Reading label files in every form that DCASE has used from 2019 to 2024.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Columns, Label, Rows};
use crate::classes::ClassSet;
use crate::table::{self, Table};
use crate::{Error, FRAMES_PER_SECOND, Result, files, names};

/// A file of numbers, parsed but not yet interpreted.
#[derive(Debug)]
pub struct LabelFile {
    path: PathBuf,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Labels(Vec<Label>),
    Rows { lines: Vec<u64>, values: Vec<f64>, forms: Vec<Columns> },
}

impl Content {
    fn of_numbers(
        path: &Path,
        lines: Vec<u64>,
        values: Vec<f64>,
        width: usize,
        stated: Option<Columns>,
    ) -> Result<Self> {
        let forms = stated.map_or_else(|| Columns::fitting(&values, width), |columns| vec![columns]);
        if forms.is_empty() {
            return Err(Error::at_line(
                path,
                lines[0],
                format!("has {}, but DCASE's forms have 4 to 7", names::count(width, "column")),
            ));
        }
        Ok(Self::Rows { lines, values, forms })
    }
}

impl LabelFile {
    /// Parses a file. `columns` overrule its header and values. `classes` are needed for the form of 2019, which
    /// has names.
    pub fn read(path: &Path, columns: Option<&Columns>, classes: &ClassSet) -> Result<Self> {
        let text = files::read_text(path)?;
        let is_events =
            text.lines().take(table::MAX_TITLE_ROWS).any(|line| line.to_lowercase().contains("start_time"));
        let content = if is_events {
            Content::Labels(events(path, &text, classes)?)
        } else {
            rows(path, &text, columns)?
        };
        Ok(Self { path: path.to_owned(), content })
    }

    /// As [`Self::read`], for numbers in memory. A distance after angles is in centimetres unless `columns` say
    /// otherwise. Errors call them `name`, and count their rows from 1.
    pub fn of_rows(name: &Path, Rows { values, width }: &Rows, columns: Option<&Columns>) -> Result<Self> {
        let content = if values.is_empty() {
            Content::Labels(Vec::new())
        } else if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            return Err(not_a_number(name, (at / width + 1) as u64, at % width, values[at]));
        } else if let Some(columns) = columns.filter(|columns| columns.width() != *width) {
            return Err(Error::input(
                name,
                format!("has {}, not {}", names::count(*width, "column"), columns.width()),
            ));
        } else {
            let lines = (1..=(values.len() / width) as u64).collect();
            let mut content = Content::of_numbers(name, lines, values.clone(), *width, columns.cloned())?;
            if let Content::Rows { forms, .. } = &mut content {
                forms.iter_mut().for_each(|form| *form = form.in_centimetres());
            }
            content
        };
        Ok(Self { path: name.to_owned(), content })
    }

    /// The labels, in file order. Where the values allow several forms, that of the published references is taken.
    pub fn into_labels(self) -> Result<Vec<Label>> {
        self.into_labels_checked_as(Columns::clone)
    }

    fn into_labels_checked_as(self, rules_of: fn(&Columns) -> Columns) -> Result<Vec<Label>> {
        match self.content {
            Content::Labels(labels) => Ok(labels),
            Content::Rows { lines, values, forms } => {
                let rules = rules_of(&forms[0]);
                let mut faults = values
                    .chunks(forms[0].width())
                    .zip(lines)
                    .filter_map(|(row, line)| Some((line, rules.fault(row)?)));
                faults.next().map_or_else(
                    || Ok(forms[0].labels(&values)),
                    |(line, fault)| Err(Error::at_line(&self.path, line, fault)),
                )
            }
        }
    }

    /// Whether it has the form of the references, whose distances are in centimetres, with values that must be metres.
    pub fn has_metres_for_centimetres(&self) -> bool {
        matches!(&self.content, Content::Rows { values, forms, .. } if forms[0].has_metres_for_centimetres(values))
    }

    /// As [`Self::into_labels`], but elevations may be as large as azimuths, as they are after some mistakes.
    pub fn into_labels_with_any_elevation(self) -> Result<Vec<Label>> {
        self.into_labels_checked_as(Columns::with_any_elevation)
    }

    /// Makes files from one system that allow several forms follow those that allow only one, and refuses if that
    /// still leaves a choice. After this, [`Self::into_labels`] has nothing to assume.
    pub fn settle(files: &mut [Self]) -> Result<()> {
        let mut shared = HashMap::<usize, Vec<Columns>>::new();
        for file in &*files {
            if let Content::Rows { forms, .. } = &file.content {
                shared
                    .entry(forms[0].width())
                    .or_insert_with(|| forms.clone())
                    .retain(|form| forms.contains(form));
            }
        }
        for file in files {
            let Content::Rows { forms, .. } = &mut file.content else { continue };
            match &shared[&forms[0].width()][..] {
                _ if forms.len() == 1 => {}
                [only] => *forms = vec![only.clone()],
                _ => {
                    let readings =
                        forms.iter().map(|form| format!("`{form}`")).collect::<Vec<_>>().join(" or ");
                    return Err(Error::input(
                        &file.path,
                        format!("its columns could be {readings}: say which with --pred-columns"),
                    ));
                }
            }
        }
        Ok(())
    }
}

fn rows(path: &Path, text: &str, given: Option<&Columns>) -> Result<Content> {
    let text = table::with_plain_line_ends(text);
    // The last row is data, whatever stands above it. A comma can also be a decimal sign, so it comes last.
    let last_row =
        text.lines().rfind(|line| line.contains(|letter: char| letter.is_ascii_alphanumeric())).unwrap_or("");
    let separator = [';', '\t'].into_iter().find(|&it| last_row.contains(it)).unwrap_or(',');
    let (mut named, mut title_line, mut has_header, mut index_columns) = (None, None, false, 0);
    let (mut lines, mut values, mut width) = (Vec::new(), Vec::new(), given.map(Columns::width));
    table::for_each_row(&text, separator, |line, cells| {
        if lines.is_empty() && !has_header {
            if let Some(count) = numbered_header(cells) {
                (has_header, index_columns) = (true, count);
                return Ok(());
            } else if let Some(header) = Columns::from_header(cells.iter()) {
                has_header = true;
                if given.is_none() {
                    named = Some(
                        header.map_err(|cause| Error::at_line(path, line, format!("the header {cause}")))?,
                    );
                    width = named.as_ref().map(Columns::width);
                }
                return Ok(());
            } else if cells.iter().filter_map(table::number).count() < 2 {
                title_line = title_line.or(Some(line));
                return Ok(());
            }
        }
        // Spreadsheets pad rows with empty cells.
        let own_width = (cells.len() - cells.iter().rev().take_while(|cell| cell.is_empty()).count())
            .saturating_sub(index_columns);
        let width = *width.get_or_insert(own_width);
        if own_width > width || cells.len() < index_columns + width {
            return Err(Error::at_line(
                path,
                line,
                format!("has {}, not {width}", names::count(own_width, "column")),
            ));
        }
        for (index, cell) in cells.iter().skip(index_columns).take(width).enumerate() {
            let ignored =
                given.or(named.as_ref()).is_some_and(|columns| columns.ignores(index)).then_some(0.0);
            let number = ignored.or_else(|| table::number(cell));
            values.push(number.ok_or_else(|| not_a_number(path, line, index, cell))?);
        }
        lines.push(line);
        Ok(())
    })?;

    let Some(width) = width.filter(|_| !lines.is_empty()) else {
        return match title_line.filter(|_| !has_header) {
            Some(line) => Err(Error::at_line(
                path,
                line,
                "is not a row of numbers separated by commas, semicolons or tabs",
            )),
            None => Ok(Content::Labels(Vec::new())),
        };
    };
    Content::of_numbers(path, lines, values, width, given.cloned().or(named))
}

fn not_a_number(path: &Path, line: u64, index: usize, cell: impl std::fmt::Display) -> Error {
    Error::at_line(path, line, format!("column {} is `{cell}`, which is not a number", index + 1))
}

/// For the header that pandas gives unnamed columns, `0,1,2,…`, the number of index columns before them.
fn numbered_header(cells: &csv::StringRecord) -> Option<usize> {
    let index_columns = cells.iter().take_while(|cell| cell.is_empty()).count();
    let counts_up =
        cells.iter().skip(index_columns).enumerate().all(|(number, cell)| cell.parse() == Ok(number));
    (counts_up && cells.len() >= index_columns + 4).then_some(index_columns)
}

/// The form of 2019: a row for each event, which is labelled in every frame that it touches.
fn events(path: &Path, text: &str, classes: &ClassSet) -> Result<Vec<Label>> {
    const MAX_EVENT_END_S: f64 = 3600.0;
    const MAX_LABELS: usize = 1_000_000;
    let required: [table::ColumnNames; 5] = [
        &["sound_event_recording", "class"],
        &["start_time"],
        &["end_time"],
        &["azi", "azimuth"],
        &["ele", "elevation"],
    ];
    let (table, [name, start, end, azimuth, elevation]) = Table::parse(path, text, required)?;
    let (distance, mut labels) = (table.column(&["dist", "distance"])?, Vec::new());
    for (row, source) in table.rows().zip(0..) {
        let name = row.text(name)?;
        let class = classes.index_of(name).ok_or_else(|| {
            row.error(format!("`{name}` is not among the classes, which `score` takes from --classes"))
        })?;
        let start_s = row.number_within(start, 0.0, MAX_EVENT_END_S)?;
        let end_s = row.number_within(end, start_s, MAX_EVENT_END_S)?;
        let label = Label {
            frame: 0,
            class: class as u32,
            source,
            azimuth_deg: row.number_within(azimuth, -360.0, 360.0)?,
            elevation_deg: row.number_within(elevation, -90.0, 90.0)?,
            distance_m: distance.map(|column| row.number_within(column, 0.0, 1000.0)).transpose()?,
        };
        let frames =
            (start_s * FRAMES_PER_SECOND + 1e-9) as u32..(end_s * FRAMES_PER_SECOND - 1e-9).ceil() as u32;
        labels.extend(frames.map(|frame| Label { frame, ..label }));
        if labels.len() > MAX_LABELS {
            return Err(row.error(format!("the events have more frames than the limit of {MAX_LABELS}")));
        }
    }
    labels.sort_by_key(|label| label.frame);
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn predictions(texts: &[&str], columns: Option<&str>) -> Result<Vec<String>, String> {
        let (folder, columns) = (tempfile::tempdir().unwrap(), columns.map(|list| list.parse().unwrap()));
        let read = |text: &&str| {
            std::fs::write(folder.path().join("a.csv"), text).unwrap();
            LabelFile::read(&folder.path().join("a.csv"), columns.as_ref(), &ClassSet::starss())
        };
        let outcome = texts.iter().map(read).collect::<Result<Vec<_>>>().and_then(|mut files| {
            LabelFile::settle(&mut files)?;
            files.into_iter().map(|file| Ok(crate::labels::to_csv(&file.into_labels()?))).collect()
        });
        outcome.map_err(|error| error.to_string())
    }

    #[test]
    fn every_form_is_read() {
        let cases = [
            ("3,1,-90,45", "3,1,0,-90,45\n"),
            ("3,1,2,-90,-45", "3,1,2,-90,-45\n"),
            ("3,1,-90,45,250", "3,1,0,-90,45,250\n"),
            ("3,1,0,-0.6,0.6", "3,1,0,-90,45\n"),
            ("3,1,2,-90,45,250", "3,1,2,-90,45,250\n"),
            ("3,1,2,-90,45,2.5", "3,1,2,-90,45,250\n"),
            ("3,1,0,0,-0.6,0.6", "3,1,0,-90,45\n"),
            ("3,1,0,0,-0.6,0.6,2.5", "3,1,0,-90,45,250\n"),
            (
                "sound_event_recording,start_time,end_time,ele,azi,dist\nknock,0.3,0.41,45,-90,2",
                "3,12,0,-90,45,200\n4,12,0,-90,45,200\n",
            ),
            ("\u{feff}My run;;\r\n\r\n3,0;1;2;\"-90\";45;2,5;\r\n;;;;;;\r\n", "3,1,2,-90,45,250\n"),
            (",Class,Frame,note,El,Az\n0,1,3,loud,45,-90", "3,1,0,-90,45\n"),
            ("0,1,2,3,4,5\n3,1,0,0,-0.6,0.6", "3,1,0,-90,45\n"),
            (",0,1,2,3\n0,3,1,-90,45", "3,1,0,-90,45\n"),
            ("frame_idx,class_idx,el,az,a,b,c,d,e\n3,1,45,-90,a,b,c,d,e", "3,1,0,-90,45\n"),
            (
                "3,1,0,-90,45,2\n3,1,0,-90,45,31\n3,1,0,-90,45,2",
                "3,1,0,-90,45,200\n3,1,0,-90,45,3100\n3,1,0,-90,45,200\n",
            ),
            ("\n", ""),
        ];
        for (text, expected) in cases {
            assert_eq!(predictions(&[text], None).unwrap(), [expected], "{text}");
        }
    }

    #[test]
    fn an_ambiguous_file_follows_its_neighbours_or_the_option_or_is_refused() {
        let ambiguous = "3,1,20,10,80";
        assert_eq!(predictions(&[ambiguous, "0,0,-5,0,300"], None).unwrap()[0], "3,1,0,20,10,80\n");
        assert_eq!(predictions(&[ambiguous, "0,0,0,120,-5"], None).unwrap()[0], "3,1,20,10,80\n");
        assert_eq!(
            predictions(&[ambiguous], Some("frame,class,az,el,distance_m")).unwrap()[0],
            "3,1,0,20,10,8000\n"
        );
        assert!(predictions(&["3 1 20 10 80"], Some("frame,class,az,el,distance_m")).is_err());
        let refusal = predictions(&[ambiguous], None).unwrap_err();
        let readings = "`frame,class,source,azimuth,elevation` or `frame,class,azimuth,elevation,distance`";
        assert!(refusal.contains(readings) && refusal.contains("--pred-columns"), "{refusal}");
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        let cases = [
            ("0,0,0,-100,5\n1,0,0,-100", ":2: has 4 columns, not 5"),
            ("0,0,0,-100,5\n\n1,0,0,nan,5", ":3: column 4 is `nan`"),
            ("x,0,0,-100,5", ":1: column 1 is `x`"),
            ("0,0,0,-100,5\n-1,0,0,-100,5", ":2: read as frame,class,source,azimuth,elevation, the frame"),
            ("0,0,0,-100,95", "within ±90"),
            ("0 0 0 -100 5", ":1: is not a row of numbers"),
            ("0,0,0,nan,nan,nan,nan\n1,0,0,1,0,0,1", ":1: column 4 is `nan`"),
            ("time,kind,elevation,azimuth\n0,0,10,60", ":1: the header needs"),
            ("0,0,0,1.45,1.45,2.1", "could be"),
            ("0,0,5", "4 to 7"),
            ("frame,class,source,azimuth,distance,onscreen\n0,0,0,5,100,0", "either azimuth and elevation"),
        ];
        for (text, phrase) in cases {
            let refusal = predictions(&[text], None).unwrap_err();
            assert!(refusal.contains(phrase), "{refusal}");
        }
    }
}
