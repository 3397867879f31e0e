//! Dates in the form of RFC 1123, which HTTP uses: `Sun, 06 Nov 1994 08:49:37 GMT`.

use core::fmt;

const WEEKDAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// A moment in UTC, field by field. Weekdays count from Sunday and months from January, both as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i64,
    pub month: i32,
    pub day: i32,
    pub weekday: i32,
    pub hour: i32,
    pub minute: i32,
    pub second: i32,
}

impl Date {
    /// The date `seconds` after the start of 1970. Unlike `gmtime`, this takes no lock and opens no
    /// time zone file.
    pub fn from_unix(seconds: i64) -> Self {
        const DAYS_IN_400_YEARS: i64 = 146_097;
        const MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;
        let (days, time) = (seconds.div_euclid(86_400), seconds.rem_euclid(86_400) as i32);

        // In years that start in March the leap day comes last, and every five months from the
        // start have 153 days.
        let shifted = days + MARCH_OF_YEAR_0_TO_1970;
        let cycle = shifted.div_euclid(DAYS_IN_400_YEARS);
        let day = shifted.rem_euclid(DAYS_IN_400_YEARS) as i32;
        let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
        let day = day - (365 * year + year / 4 - year / 100);
        let month = (5 * day + 2) / 153;
        Self {
            year: cycle * 400 + i64::from(year) + i64::from(month >= 10),
            month: (month + 2) % 12,
            day: day - (153 * month + 2) / 5 + 1,
            weekday: (days + 4).rem_euclid(7) as i32,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        }
    }
}

/// A weekday or month that is out of range shows as `???`, as it does in `asctime`.
impl fmt::Display for Date {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = |names: &[&'static str], at: i32| names.get(at as usize).map_or("???", |s| *s);
        let (weekday, month) = (name(&WEEKDAYS, self.weekday), name(&MONTHS, self.month));
        let Self { year, day, hour, minute, second, .. } = self;
        write!(out, "{weekday}, {day:02} {month} {year:4} {hour:02}:{minute:02}:{second:02} GMT")
    }
}
