//! Medians, units and Markdown tables.

pub struct Table {
    text: String,
}

impl Table {
    pub fn new(title: &str, columns: &[&str]) -> Self {
        let mut table = Self { text: format!("{title}\n\n") };
        table.row(columns);
        table.row(&vec!["---"; columns.len()]);
        table
    }

    pub fn row(&mut self, cells: &[impl AsRef<str>]) {
        let cells: Vec<&str> = cells.iter().map(AsRef::as_ref).collect();
        self.text += &format!("| {} |\n", cells.join(" | "));
    }

    pub fn print(self) {
        println!("{}", self.text);
    }
}

pub fn met(is_met: bool) -> String {
    if is_met { "met" } else { "**missed**" }.into()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().reduce(f64::max).expect("something was measured")
}

/// In powers of ten.
pub fn bytes(count: f64) -> String {
    match count {
        ..1e3 => format!("{count:.0} B"),
        ..1e6 => format!("{:.1} KB", count / 1e3),
        _ => format!("{:.1} MB", count / 1e6),
    }
}

pub fn seconds(count: f64) -> String {
    match count.abs() {
        ..0.1 => format!("{:.1} ms", count * 1e3),
        ..1.0 => format!("{:.0} ms", count * 1e3),
        _ => format!("{count:.2} s"),
    }
}

pub fn ratio(ours: f64, theirs: f64) -> String {
    match ours / theirs {
        _ if ours <= 0.0 || theirs <= 0.0 => "none".into(),
        ..=0.5 => format!("1/{:.1}", theirs / ours),
        ratio => format!("{ratio:.2}"),
    }
}
