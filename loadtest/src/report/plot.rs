//! Line plots as SVG.

use super::{number, page::escape};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 220.0;
const LEFT: f64 = 46.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = HEIGHT - 22.0;
/// About the width of a letter, to tell whether a label fits.
const LETTER: f64 = 6.0;
const COLORS: [&str; 9] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#7b4fc4", "#8c564b"];

/// Both axes start at 0.
pub(super) struct Plot<'a> {
    pub(super) title: &'a str,
    /// Follows the numbers on the horizontal axis.
    pub(super) x_unit: &'a str,
    /// A line's color follows from its place here, whether or not those before it are drawn.
    pub(super) lines: Vec<(&'a str, Vec<(f64, f64)>)>,
    /// Named stretches of the horizontal axis.
    pub(super) bands: Vec<(&'a str, f64, f64)>,
}

impl Plot<'_> {
    /// Lines that never leave 0 are left out, and so is a plot with no other.
    pub(super) fn render(&self) -> String {
        let lines = self.lines.iter().enumerate().filter(|(_, (_, points))| points.iter().any(|&(_, y)| y > 0.0));
        let points = || lines.clone().flat_map(|(_, (_, points))| points);
        let (x_end, y_most) = points().fold((0.0, 0.0), |(right, top), &(x, y)| (x.max(right), y.max(top)));
        if x_end == 0.0 {
            return String::new();
        }
        let y_end = (y_most / step(y_most)).ceil() * step(y_most);
        let across = |x: f64| LEFT + x / x_end * (RIGHT - LEFT);
        let up = |y: f64| BOTTOM - y / y_end * (BOTTOM - TOP);

        let mut svg = String::new();
        for &(name, start, end) in &self.bands {
            let (x, width, height, name) = (across(start), across(end) - across(start), BOTTOM - TOP, escape(name));
            svg += &format!(
                r#"<rect x="{x:.1}" y="{TOP}" width="{width:.1}" height="{height}"><title>{name}</title></rect>"#
            );
            if width > name.len() as f64 * LETTER {
                svg += &format!(r#"<text x="{:.1}" y="{}">{name}</text>"#, x + width / 2.0, TOP - 6.0);
            }
        }
        for tick in ticks(y_end) {
            let (y, label) = (up(tick), number(tick));
            svg += &format!(
                r#"<path d="M{LEFT} {y:.1}H{RIGHT}"/><text class="y" x="{}" y="{:.1}">{label}</text>"#,
                LEFT - 6.0,
                y + 4.0
            );
        }
        for tick in ticks(x_end) {
            svg += &format!(
                r#"<text x="{:.1}" y="{}">{}{}</text>"#,
                across(tick),
                HEIGHT - 6.0,
                number(tick),
                self.x_unit
            );
        }
        let mut legend = String::new();
        for (place, (name, points)) in lines.clone() {
            let (color, name) = (COLORS[place % COLORS.len()], escape(name));
            let dashes = if place < COLORS.len() { "none" } else { "4 2" };
            let path: String = points.iter().map(|&(x, y)| format!("{:.1},{:.1} ", across(x), up(y))).collect();
            svg += &format!(
                r#"<polyline stroke="{color}" stroke-dasharray="{dashes}" points="{path}"><title>{name}</title></polyline>"#
            );
            let style = if place < COLORS.len() { "solid" } else { "dotted" };
            legend += &format!(r#"<span><i style="border-top:3px {style} {color}"></i>{name}</span>"#);
        }
        let title = escape(self.title);
        format!(
            r#"<figure><figcaption>{title}</figcaption>
<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{svg}</svg><div>{legend}</div></figure>"#
        )
    }
}

/// A round distance that puts up to five steps below `end`.
fn step(end: f64) -> f64 {
    let power = 10f64.powf((end / 5.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| step * 5.0 >= end).unwrap_or(power * 10.0)
}

fn ticks(end: f64) -> impl Iterator<Item = f64> {
    (0..=5).map(move |tick| f64::from(tick) * step(end)).filter(move |&tick| tick <= end * 1.001)
}
