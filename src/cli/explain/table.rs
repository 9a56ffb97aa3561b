//! An explanation for a person to read.

use std::ops::Range;

use anstyle::{AnsiColor, Style};

use super::explanation::{Explanation, why_kept};
use crate::cli::shortened;
use crate::rules::decision::{Action, Class, Difference};

const MAX_COLUMN: usize = 100;
const BOLD: Style = Style::new().bold();

struct Row {
    /// The path, the stored and sent values, and the class.
    cells: [String; 4],
    class_style: Style,
    why: String,
}

pub(super) fn render(explanation: &Explanation) -> String {
    let mut text = match (
        explanation.differences.is_empty() && explanation.kept.is_empty(),
        explanation.action,
    ) {
        (true, Action::Forward) => "Not compared.\n".to_owned(),
        (true, _) => "No differences.\n".to_owned(),
        (false, _) => table(explanation),
    };
    text += &format!(
        "\nAction: {BOLD}{}{BOLD:#} (reason: {})\n",
        explanation.action, explanation.reason
    );
    for note in &explanation.scene.notes {
        text += &format!("Note: {note}\n");
    }
    text += &format!(
        "\n{} {}\nContent-Type: {}\n\n{}\n",
        explanation.method(),
        explanation.scene.target.object_path(),
        explanation.content_type(),
        explanation.body(),
    );
    text
}

fn table(explanation: &Explanation) -> String {
    let mut rows = vec![Row {
        cells: ["PATH", "STORED", "SENT", "CLASS"].map(str::to_owned),
        class_style: Style::new(),
        why: "WHY".to_owned(),
    }];
    for difference in &explanation.differences {
        rows.push(row(explanation, difference));
    }
    for kept in &explanation.kept {
        let stored = value(&explanation.scene.stored, Some(kept.stored.clone()));
        let path = kept.path.pointer.replace(char::is_control, " ");
        rows.push(Row {
            cells: [path, stored, "-".to_owned(), "kept".to_owned()],
            class_style: AnsiColor::Blue.on_default(),
            why: why_kept(kept).replace(char::is_control, " "),
        });
    }
    let [path_width, stored_width, sent_width, class_width] =
        [0, 1, 2, 3].map(|column| width(&rows, column));

    let mut text = String::new();
    for Row {
        cells,
        class_style,
        why,
    } in rows
    {
        let [path, stored, sent, class] = cells;
        text += &format!("{path:path_width$}  {stored:stored_width$}  {sent:sent_width$}  ");
        text += &format!("{class_style}{class:class_width$}{class_style:#}  {why}\n");
    }
    text
}

fn width(rows: &[Row], column: usize) -> usize {
    let widths = rows.iter().map(|row| row.cells[column].chars().count());
    widths.max().unwrap_or(0).min(MAX_COLUMN)
}

fn row(explanation: &Explanation, difference: &Difference) -> Row {
    let class = difference.cause.class();
    let colour = match class {
        Class::Finalizers => AnsiColor::Cyan,
        Class::Noise => AnsiColor::Green,
        Class::Empty => AnsiColor::Yellow,
        Class::Edit => AnsiColor::Red,
    };
    let mut why = explanation.why(difference);
    if difference.withheld {
        why.push_str("; left as stored");
    }
    Row {
        cells: [
            difference.path.pointer.replace(char::is_control, " "),
            value(&explanation.scene.stored, difference.stored.clone()),
            value(&explanation.scene.sent, difference.sent.clone()),
            class.to_string(),
        ],
        class_style: colour.on_default(),
        why,
    }
}

fn value(text: &str, span: Option<Range<usize>>) -> String {
    let Some(raw) = span.and_then(|span| text.get(span)) else {
        return "-".to_owned();
    };
    let compact: String = raw.lines().map(str::trim).collect();
    shortened(&compact)
}
