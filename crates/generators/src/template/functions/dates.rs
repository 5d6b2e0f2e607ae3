//! Times and durations. Local time is UTC.

use std::rc::Rc;

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};

use super::{Call, Function, Outcome, Value};

pub(super) static FUNCTIONS: &[Function] = &[
    Function("now", 0..=0, |_| Ok(time(Timestamp::now().to_zoned_datetime(TimeZone::UTC)))),
    Function("date", 2..=2, |a| show(a.text(0)?, &a[1], "UTC")),
    Function("dateInZone date_in_zone", 3..=3, |a| show(a.text(0)?, &a[1], a.text(2)?)),
    Function("htmlDate", 1..=1, |a| show("2006-01-02", &a[0], "UTC")),
    Function("htmlDateInZone", 2..=2, |a| show("2006-01-02", &a[0], a.text(1)?)),
    Function("toDate", 2..=2, |a| {
        let zero = || civil::date(1, 1, 1).to_zoned_datetime(TimeZone::UTC);
        Ok(time(parse(a.text(0)?, a.text(1)?).or_else(|_| zero()).map_err(|error| error.to_string())?))
    }),
    Function("mustToDate", 2..=2, |a| Ok(time(parse(a.text(0)?, a.text(1)?).map_err(|error| error.to_string())?))),
    Function("unixEpoch", 1..=1, |a| Ok(given(a, 0)?.timestamp().as_second().to_string().into())),
    Function("dateModify date_modify", 2..=2, |a| modify(a).or(given(a, 1).map(|_| a[1].clone()))),
    Function("mustDateModify must_date_modify", 2..=2, |a| modify(a)),
    Function("ago", 1..=1, |a| Ok(duration(seconds_since(&a[0])).into())),
    Function("duration", 1..=1, |a| {
        let seconds = if let Value::Long(seconds) = a[0] {
            seconds
        } else {
            a.text(0).map_or(0, |text| text.parse().unwrap_or(0))
        };
        Ok(duration(seconds).into())
    }),
    Function("durationRound", 1..=1, round),
];

/// The parts of Go's reference time, longest first, and the same in `strftime`.
const LAYOUT: [(&str, &str); 34] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2006", "_%Y"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    (".000000000", ".%9f"),
    (".000000", ".%6f"),
    (".000", ".%3f"),
    (".999999999", "%.f"),
    (".999999", "%.f"),
    (".999", "%.f"),
    ("%", "%%"),
];

/// With `zulu`, an offset that may be written as `Z` is.
fn strftime(mut layout: &str, zulu: bool) -> String {
    let mut format = String::new();
    while let Some(c) = layout.chars().next() {
        let known = LAYOUT.into_iter().find(|(part, _)| layout.starts_with(part));
        let (part, directive) = known.unwrap_or((&layout[..c.len_utf8()], &layout[..c.len_utf8()]));
        format.push_str(if zulu && c == 'Z' { "Z" } else { directive });
        layout = &layout[part.len()..];
    }
    format
}

pub(in crate::template) fn format_time(layout: &str, time: &ZonedDateTime) -> String {
    strtime::format(strftime(layout, time.offset().is_zero()), time).unwrap_or_default()
}

fn parse(layout: &str, text: &str) -> Result<ZonedDateTime, jiff::Error> {
    // Go takes a fraction after the seconds whether or not the layout has one.
    let format = strftime(layout, text.contains('Z')).replace("%S%.f", "%S").replace("%S", "%S%.f");
    let parts = strtime::parse(format.replace("%.f.%", ".%").replace("%Z", "UTC"), text)?;
    let date = civil::Date::new(parts.year().unwrap_or(0), parts.month().unwrap_or(1), parts.day().unwrap_or(1))?;
    let zone = parts.offset().map_or(TimeZone::UTC, TimeZone::fixed);
    date.to_datetime(parts.to_time().unwrap_or_default()).to_zoned_datetime(zone)
}

fn time(time: ZonedDateTime) -> Value {
    Value::Time(Rc::new(time))
}

fn given(call: &Call, index: usize) -> Outcome<Rc<ZonedDateTime>> {
    if let Value::Time(time) = &call[index] { Ok(time.clone()) } else { Err(call.wrong(index, "time")) }
}

/// Anything but a time or an integer means now.
fn instant(value: &Value) -> Timestamp {
    match value {
        Value::Time(time) => time.timestamp(),
        Value::Int(seconds) | Value::Long(seconds) => Timestamp::from_second(*seconds).unwrap_or_default(),
        _ => Timestamp::now(),
    }
}

fn show(layout: &str, when: &Value, zone: &str) -> Outcome {
    Ok(format_time(layout, &instant(when).to_zoned_datetime(TimeZone::get(zone).unwrap_or(TimeZone::UTC))).into())
}

fn signed_duration(text: &str) -> Outcome<SignedDuration> {
    let length =
        argosy_model::duration::parse(text.trim_start_matches(['-', '+'])).map_err(|error| error.to_string())?;
    let length = SignedDuration::try_from(length).map_err(|error| error.to_string())?;
    Ok(if text.starts_with('-') { -length } else { length })
}

fn modify(call: &Call) -> Outcome {
    given(call, 1)?.checked_add(signed_duration(call.text(0)?)?).map(time).map_err(|error| error.to_string())
}

fn seconds_since(value: &Value) -> i64 {
    Timestamp::now().duration_since(instant(value)).as_secs_f64().round() as i64
}

fn duration(seconds: i64) -> String {
    let (sign, total) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

/// The largest unit that the duration exceeds.
fn round(call: &mut Call) -> Outcome {
    const DAY: f64 = 86_400.0;
    let seconds = match &call[0] {
        Value::Text(text) => signed_duration(text).unwrap_or_default().as_secs_f64(),
        Value::Long(nanoseconds) => *nanoseconds as f64 / 1e9,
        time @ Value::Time(_) => seconds_since(time) as f64,
        _ => 0.0,
    };
    let units = [(365.0 * DAY, "y"), (30.0 * DAY, "mo"), (DAY, "d"), (3600.0, "h"), (60.0, "m"), (1.0, "s")];
    let unit = units.into_iter().find(|(size, _)| seconds.abs() > *size);
    Ok(unit.map_or("0s".to_owned(), |(size, name)| format!("{}{name}", (seconds.abs() / size).floor())).into())
}

pub(super) fn method(subject: &ZonedDateTime, name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("Format", [Value::Text(layout)]) => format_time(layout, subject).into(),
        ("UTC", []) => time(subject.with_time_zone(TimeZone::UTC)),
        ("Unix", []) => Value::Long(subject.timestamp().as_second()),
        ("Year", []) => Value::Int(subject.year().into()),
        ("Month", []) => format_time("January", subject).into(),
        ("Day", []) => Value::Int(subject.day().into()),
        ("Hour", []) => Value::Int(subject.hour().into()),
        ("Minute", []) => Value::Int(subject.minute().into()),
        ("Second", []) => Value::Int(subject.second().into()),
        _ => return None,
    })
}
