//! Figures and tables, for people.

use std::iter;

pub fn time(nanoseconds: u64) -> String {
    let exact = nanoseconds as f64;
    match nanoseconds {
        ..999_950 => format!("{:.1} us", exact / 1e3),
        999_950..999_950_000 => format!("{:.1} ms", exact / 1e6),
        _ => format!("{:.2} s", exact / 1e9),
    }
}

/// Two or three digits, and the unit that makes them so.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = usize::from(value < 9.95 && (unit > 0 || value.fract() != 0.0));
    format!("{value:.decimals$}{}", units[unit])
}

pub fn short_time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn count(value: f64) -> String {
    scaled(value, 1000.0, &["", "k", "M", "G", "T"])
}

pub fn size(bytes: u64) -> String {
    if bytes == 0 { "0".into() } else { scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]) }
}

pub fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * share(part, whole))
}

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    /// A word above this column and those after it.
    heading: &'static str,
    is_text: bool,
    /// Where the table is too wide, the highest go first. Zero stays.
    spare: u8,
}

impl Column {
    pub const fn figures(title: &'static str) -> Self {
        Self { title, heading: "", is_text: false, spare: 0 }
    }

    pub const fn text(title: &'static str) -> Self {
        Self { is_text: true, ..Self::figures(title) }
    }

    pub const fn under(self, heading: &'static str) -> Self {
        Self { heading, ..self }
    }

    pub const fn spare(self, spare: u8) -> Self {
        Self { spare, ..self }
    }
}

/// The lines of a table, its head first. A last column of text may run past `room`.
pub fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
    room: usize,
) -> Vec<String> {
    const GAP: usize = 2;
    const LEAST_FOR_NAMES: usize = 24;
    let rows: Vec<_> = iter::once(columns.map(|column| column.title.into())).chain(rows).collect();
    let width = |index: usize| match columns[index].is_text && index == N - 1 {
        true => LEAST_FOR_NAMES,
        false => rows.iter().map(|row| row[index].chars().count()).max().unwrap_or(0),
    };
    let mut shown: Vec<_> = (0..N).map(|index| (index, width(index))).collect();
    while shown.iter().map(|(_, width)| width + GAP).sum::<usize>() - GAP > room
        && let Some(worst @ 1..) = shown.iter().map(|&(index, _)| columns[index].spare).max()
    {
        shown.retain(|&(index, _)| columns[index].spare != worst);
    }

    let (mut headings, mut start) = (String::new(), 0);
    for &(index, width) in &shown {
        if !columns[index].heading.is_empty() {
            headings = format!("{headings:start$}{}", columns[index].heading);
        }
        start += width + GAP;
    }
    let line = |row: &[String; N]| {
        let cell = |&(index, width): &(usize, usize)| match columns[index].is_text {
            true => format!("{:width$}", row[index]),
            false => format!("{:>width$}", row[index]),
        };
        shown.iter().map(cell).collect::<Vec<_>>().join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    Some(headings).filter(|headings| !headings.is_empty()).into_iter().chain(rows.iter().map(line)).collect()
}

/// A table of any width, as one text.
pub fn whole_table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table(columns, rows, usize::MAX).join("\n") + "\n"
}
