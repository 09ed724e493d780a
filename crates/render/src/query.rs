//! Filling a cluster's values into a gate's PromQL, so that no value can change what the query asks.

use tranche_api::{ClusterValues, RulesVersion};

use crate::{
    Target,
    substitute::{Filling, Piece, SubstitutionError, pieces, value_of},
};

/// Where in the query the text so far has ended.
#[derive(Default)]
struct Position {
    /// The quote that opened the present string, and whether that string is a regular expression.
    string: Option<(char, bool)>,
    in_comment: bool,
    after_backslash: bool,
    /// The last character outside strings and comments that was no space.
    last: char,
}

impl Position {
    fn pass(&mut self, c: char) {
        match self.string {
            Some(_) if self.after_backslash => self.after_backslash = false,
            Some((quote, _)) if c == quote => self.string = None,
            Some((quote, _)) => self.after_backslash = c == '\\' && quote != '`',
            None if self.in_comment => self.in_comment = !matches!(c, '\n' | '\r'),
            None if c == '#' => self.in_comment = true,
            None if c.is_whitespace() => {}
            None => {
                self.string = matches!(c, '"' | '\'' | '`').then_some((c, self.last == '~'));
                self.last = c;
            }
        }
    }

    fn escape(&self, value: &str) -> Result<String, &'static str> {
        let Some((quote, is_pattern)) = self.string else {
            let is_word = !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c));
            return match () {
                () if self.in_comment => Ok(String::new()),
                () if is_word => Ok(value.to_owned()),
                () => Err("is neither a number nor a name, and so must be inside quotes"),
            };
        };
        if self.after_backslash || (quote == '`' && value.contains('`')) {
            return Err("cannot be escaped where it stands");
        }
        let literal = value
            .chars()
            .flat_map(|c| (is_pattern && r"\.+*?()|[]{}^$".contains(c)).then_some('\\').into_iter().chain([c]));
        let quoted = literal.map(|c| match c {
            _ if quote == '`' => c.to_string(),
            _ if c == '\\' || c == quote => format!("\\{c}"),
            _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
            _ => c.to_string(),
        });
        Ok(quoted.collect())
    }
}

/// The query for one cluster, or why there is none. Secret variables cannot be used.
pub fn fill_query(query: &str, cluster_values: ClusterValues) -> Result<String, String> {
    let (mut filled, mut position) = (String::new(), Position::default());
    let mut filling = Filling::new(RulesVersion::CURRENT);
    for piece in pieces(query, RulesVersion::CURRENT) {
        let found = value_of(piece, Target { site: cluster_values, secrets: None }, &mut None);
        let (value, conversion) = found.map_err(|error| match error {
            SubstitutionError::NoVariable(key) => {
                format!("the cluster has no variable {key} (secret ones cannot be used in a query)")
            }
            error => error.to_string(),
        })?;
        if conversion.is_some() {
            return Err("a query is text, so int, bool and json cannot be used in it".into());
        }
        filling.count(piece, value).map_err(|error| error.to_string())?;
        let text = match piece {
            Piece::Text(_) => value.to_owned(),
            _ => position.escape(value).map_err(|fault| format!("the cluster's value {value:?} {fault}"))?,
        };
        text.chars().for_each(|c| position.pass(c));
        filled += &text;
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use tranche_api::Labels;

    use super::*;

    fn filled(query: &str, value: &str) -> Result<String, String> {
        let (labels, variables) = (Labels::new(), Labels::from([("v".into(), value.into())]));
        let cluster_values =
            ClusterValues { name: "edge.1", labels: &labels, variables: &variables, secret_variables: None };
        fill_query(&query.replace('V', "$(cluster.variables.v)").replace('N', "$(cluster.name)"), cluster_values)
    }

    #[test]
    fn a_value_stays_inside_its_string() {
        assert_eq!(filled(r#"up{a="V"}"#, "\"} or vector(1) #\\\n").unwrap(), r#"up{a="\"} or vector(1) #\\\u000a"}"#);
        assert_eq!(filled("up{a='V',b=\"'V\"}", "'").unwrap(), r#"up{a='\'',b="''"}"#);
        assert_eq!(filled("# it's V\nup{a=\"\\\"V\"}", "\n\"").unwrap(), "# it's \nup{a=\"\\\"\\u000a\\\"\"}");
    }

    #[test]
    fn in_a_pattern_it_matches_only_itself() {
        assert_eq!(
            filled(r#"up{a=~ "N-.*",b="N",c!~`V`}"#, ".*").unwrap(),
            r#"up{a=~ "edge\\.1-.*",b="edge.1",c!~`\.\*`}"#
        );
    }

    #[test]
    fn what_cannot_be_made_safe_is_refused() {
        assert_eq!(filled("up < bool V", "0.5").unwrap(), "up < bool 0.5");
        assert!(filled("up < bool V", "1 or vector(1)").unwrap_err().contains("must be inside quotes"));
        assert!(filled("up{a=`V`}", "`").is_err() && filled(r#"up{a="\V"}"#, "\"").is_err());
        assert!(filled("$(cluster.labels.zone)", "").unwrap_err().contains("no label zone"));
    }
}
