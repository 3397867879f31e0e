//! The calendar, against counting days one by one.

use eventide::sys::date::Date;

#[test]
fn every_day_of_five_centuries_follows_the_one_before() {
    let mut expected = Date { year: 1900, month: 0, day: 1, weekday: 1, hour: 23, minute: 59, second: 58 };
    for day in -25_567..160_000 {
        assert_eq!(Date::from_unix(day * 86_400 + 86_398), expected);
        let Date { year, month, day, weekday, .. } = &mut expected;
        let leap = *year % 4 == 0 && (*year % 100 != 0 || *year % 400 == 0);
        let length = [31, 28 + i32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][*month as usize];
        *weekday = (*weekday + 1) % 7;
        *day = *day % length + 1;
        *month = (*month + i32::from(*day == 1)) % 12;
        *year += i64::from(*day == 1 && *month == 0);
    }
}

#[test]
fn the_ends_of_time_do_not_overflow() {
    assert_eq!(Date::from_unix(i64::MAX).to_string(), "Sun, 04 Dec 292277026596 15:30:07 GMT");
    assert!(Date::from_unix(i64::MIN).year < 0);
}
