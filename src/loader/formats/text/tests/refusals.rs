//! Files that are ambiguous or wrong.

use super::With::*;
use super::*;

#[test]
fn a_first_line_that_counts_needs_the_header_option() {
    let text = "0,1,2\n4,5,6\n";
    refuses(text, &[], "line 1 counts from 0, so it may be a row or the names that pandas");
    reads(text, &[Header(true)], &[[4.0, 5.0, 6.0]]);
    reads(text, &[Header(false)], &[[0.0, 1.0, 2.0], [4.0, 5.0, 6.0]]);
    refuses(",0,1\n9,4,5\n", &[Zeros], "set header to false or true");
    reads(",0,1\n9,4,5\n", &[Header(true)], &[[4.0, 5.0]]);
}

#[test]
fn a_first_line_of_text_and_numbers_needs_the_header_option() {
    for first in ["id,2024", "1,x", "500nm,600nm", "#DIV/0!,#NAME?", "?,?"] {
        let text = format!("{first}\n1,2\n3,4\n");
        refuses(&text, &[], "not plainly a header: if it is one, set header to true");
        reads(&text, &[Header(true)], &[[1.0, 2.0], [3.0, 4.0]]);
        refuses(&text, &[Header(false)], "line 1 (row 0), column ");
    }
    refuses("a,b\n1,2\n", &[Header(false)], "line 1 (row 0), column 1: \"a\" is not a number");
    refuses("a\n1\n", &[Header(false)], "line 1 (row 0), column 1: \"a\" is not a number");
}

#[test]
fn a_line_that_may_be_a_row_is_not_taken_for_the_header() {
    let text = "a,b\nm,s\n1,2\n";
    for options in [&[][..], &[Header(true)], &[Columns(&["a"])]] {
        refuses(
            text,
            options,
            "line 1 may be the header, but then line 2 is a row without numbers",
        );
    }
    reads(text, &[Columns(&["s"])], &[[2.0]]);
    refuses("a,b\n-,-\n1,2\n", &[], "line 2 (row 0), column 1 (\"a\"): \"-\" is not a number");
    let text = "Sales\n2023,2024\n1,2\n";
    refuses(text, &[Header(true), Delimiter(b',')], "if line 2 is the header, set columns");
    reads(text, &[Header(true), Delimiter(b','), Columns(&["2024"])], &[[2.0]]);
}

#[test]
fn a_header_of_another_width_is_not_taken_for_a_title() {
    let text = "a,b\n1,5,2,5\n";
    refuses(text, &[], "line 1 has 2 cells where the rows have 4");
    refuses(text, &[Header(true)], "line 1 has 2 cells where the rows have 4");
    reads(text, &[Header(false)], &[[1.0, 5.0, 2.0, 5.0]]);
    refuses("a,b,c\n1,2\n3,4\n", &[], "line 1 has 3 cells where the rows have 2");
}

#[test]
fn a_mark_that_reads_two_ways_needs_an_option() {
    let text = "a;b\n1;1.250\n";
    refuses(
        text,
        &[],
        "line 2 (row 0), column 2 (\"b\"): the mark in \"1.250\" may be a decimal one",
    );
    reads(text, &[Decimal(b'.')], &[[1.0, 1.25]]);
    reads(text, &[Decimal(b',')], &[[1.0, 1250.0]]);
    refuses("2\t1,250\n", &[], "set decimal to \".\" or \",\"");
    reads("2\t1.250\n", &[], &[[2.0, 1.25]]);
    reads("1,250;0,250\n", &[], &[[1.25, 0.25]]);
    refuses("1.5;2\n3;4,5\n", &[], "line 2 (row 1), column 2: \"4,5\" has another decimal mark");

    let text = "x\n1,5\n2,25\n";
    refuses(text, &[], "line 1 may be a title above two columns, or the name of one column");
    reads(text, &[Decimal(b',')], &[[1.5], [2.25]]);
    reads(text, &[Delimiter(b',')], &[[1.0, 5.0], [2.0, 25.0]]);
}

#[test]
fn what_first_shows_far_down_the_file_is_not_guessed() {
    let ending = |cell: &str| "7;8\n".repeat(2000) + "1;" + cell;
    for cell in ["1,250", "1.250"] {
        refuses(ending(cell), &[], "line 2001 (row 2000), column 2: the mark in");
    }
    for cell in ["1,25", "1.25"] {
        assert_eq!(testing::rows(source(ending(cell), &[])).unwrap()[2000], [1.0, 1.25]);
    }
    refuses("7,8,\n".repeat(2000) + "1,2,3\n", &[], "\"3\" is in a column that was empty so far");
}

#[test]
fn a_ragged_row_names_its_line_and_column() {
    let short =
        "line 4 (row 1) has 2 cells where other rows have 3, so column 3 (\"c\") is missing";
    refuses("a,b,c\n1,2,3\n\n4,5\n7,8,9\n", &[Zeros], short);
    refuses("a,b,c\r\n1,2,3\r\n\r\n4,", &[], short);
    refuses("a,b,c\n1,2,3\n\n4,5", &[Columns(&["a"])], short);
    refuses("1,2\n3,4,5\n6,7\n", &[], "line 2 (row 1) has 3 cells where other rows have 2");
    refuses("1,2\n3,4,5\n6,7,8\n", &[], "line 1 (row 0) has 2 cells where other rows have 3");
    refuses("1,5\n2,7\n3", &[], "line 3 (row 2) has 1 cell where");
    refuses("\"a\nb\",c\n1,2\n3,4,5\n", &[], "line 4 (row 1) has 3 cells");
}

#[test]
fn an_unreadable_cell_names_its_line_and_column() {
    for cell in ["x", "1.2.3", "5%", "(2)", "2-", "0x10", "1_0", "1 000", "1'0", "--1", "1e", "."] {
        let cause = format!("line 3 (row 1), column 2 (\"b\"): \"{cell}\" is not a number");
        refuses(format!("a,b\n1,2\n3,{cell}\n"), &[Zeros], &cause);
    }
    refuses("a,b\n1,2\na,b\n3,4\n", &[], "line 3 (row 1), column 1 (\"a\")");
    let cut = utf16("1,2\n3,45", u16::to_le_bytes);
    refuses(&cut[..cut.len() - 1], &[], "line 2 (row 1), column 2");
}

#[test]
fn a_stray_quote_joins_no_rows() {
    let picked = [Columns(&["x"])];
    refuses("x,note\n1,\"a\n2,b\n", &picked, "line 2 opens a quote that is never closed");
    refuses("x,note\n1,\"a\n2,\"b\n", &picked, "text follows the one that closes it on line 3");
    refuses("x,note\n1,\"a\"b\n", &picked, "column 2 (\"note\"): text follows the closing quote");
    refuses("\"Title\n1,2\n\"3\",4\n5,6\n", &[], "line 1 opens a quote");
}

#[test]
fn columns_that_are_in_doubt_are_listed() {
    let text = "name,x,y\nAda,1,2\n";
    refuses(text, &[], "text in \"name\" beside numbers in \"x\", \"y\": set columns");
    refuses(
        text,
        &[Columns(&["z"])],
        "no column is called \"z\": there are \"name\", \"x\", \"y\"",
    );
    refuses(text, &[Columns(&["name"])], "line 2 (row 0), column 1 (\"name\"): \"Ada\" is not");
    refuses(text, &[Columns(&["x", "x"])], "columns holds \"x\" twice");
    refuses("x,x\n1,2\n", &[Columns(&["x"])], "columns 1 and 2 are both called \"x\"");
    refuses("7,".repeat(20) + "7", &[Columns(&["7"])], "\"column_8\" and 13 more. No header was");
}

#[test]
fn what_is_no_table_is_refused() {
    refuses("\u{feff}\n\n", &[], "the file holds no rows");
    refuses("a,b\n", &[], "no row of numbers is found up to line 1");
    refuses("1:2\n", &[], "which is \"1:2\": if it is one, set delimiter");
    reads("1:2\n", &[Delimiter(b':')], &[[1.0, 2.0]]);
    refuses("1\0,\x002\0", &[], "line 1 holds a zero byte");
    refuses("x,note\n1,a\n2,\0\0\0b\n", &[Columns(&["x"])], "line 3 holds a zero byte");
    refuses("1,2\n", &[Delimiter(b'"')], "delimiter is \"\\\"\", but must");
    refuses("1,2\n", &[Decimal(b';')], "decimal is \";\", but must");
}
