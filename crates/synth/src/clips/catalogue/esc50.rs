//! ESC-50: one category for each clip.

use seldgen_core::table::Table;
use seldgen_core::{Result, files};

use super::Download;
use crate::clips::listing::{Entry, LeftOut, Listing, Origin};

/// Its five folds keep the takes of one recording together. The last is held out.
const TEST_FOLD: f64 = 5.0;

pub(super) fn read(download: &Download) -> Result<Listing> {
    let (audio, mut listing) = (download.audio_by(|stem| [stem]), Listing::default());
    for path in &download.tables {
        let (table, [name, fold, category, source]) =
            Table::read(path, [&["filename"], &["fold"], &["category"], &["src_file"]])?;
        let in_esc10 = table.column(&["esc10"])?;
        for row in table.rows() {
            let (stem, fold, source_id) =
                (files::stem(row.text(name)?.as_ref()), row.number(fold)?, row.text(source)?);
            let (split, class_name) = (if fold == TEST_FOLD { "test" } else { "train" }, row.text(category)?);
            // A partial download keeps the indices of the whole.
            listing.class_names.insert(class_name.into());
            let Some(&file) = audio.get(&stem) else {
                listing.leave_out(split, &format!("fold{fold}"), LeftOut::NoAudio);
                continue;
            };
            let is_esc10 = row.get(in_esc10).is_some_and(|cell| cell.eq_ignore_ascii_case("true"));
            listing.entries.push(Entry {
                id: stem,
                origin: Origin::whole(file),
                class_name: class_name.into(),
                split: split.into(),
                part: format!("fold{fold}"),
                source_id: source_id.into(),
                credit: format!("Freesound sound {source_id}, through ESC-50 (K. J. Piczak), whose LICENSE file names its author"),
                licence: if is_esc10 { "CC BY 3.0" } else { "CC BY-NC 3.0" }.into(),
            });
        }
    }
    Ok(listing)
}
