package sqlcheck

import "testing"

func TestEverySpellingOfAForbiddenSettingIsRefused(t *testing.T) {
	for _, sql := range []string{
		"SELECT 1 SETTINGS limit = DEFAULT",
		"select 1 settings limit=1,max_execution_time=dEfAuLt",
		"SET readonly = /* ' */ DEFAULT",
		"SET readonly = -- '\nDEFAULT",
		"SET/**/readonly =\u200b DEFAULT",
		"SELECT * FROM (SELECT 1 SETTINGS max_threads = 9)",
		"SELECT * FROM (SELECT 1.SETTINGS max_threads = 9)",
		"SELECT * FROM (SELECT 1SETTINGS max_threads = 9)",
		"SELECT * FROM (SELECT 1 SETTINGS `max_threads` = 9)",
		"SELECT * FROM (SELECT 1 SETTINGS use_skip_indexes)",
		"SELECT * FROM (SELECT 1 SETTINGS limit = -1.5, log_comment = 'a''b', max_threads = 9)",
		"SELECT * FROM (SELECT 1 SETTINGS limit = 1e+1, max_threads = 9)",
		"SELECT * FROM (SELECT 1 SETTINGS log_comment = x'41', max_threads = 9)",
		`SELECT * FROM (SELECT '\\' SETTINGS max_threads = 9) -- '`,
		"SELECT * FROM (SELECT $$'$$ SETTINGS max_threads = 9) -- '",
		"SELECT * FROM (SELECT ‘'’ SETTINGS max_threads = 9) -- '",
		"SELECT * FROM (SELECT 1 # '\n SETTINGS max_threads = 9) -- '",
		"SELECT * FROM (SELECT 1 // '\n SETTINGS max_threads = 9) -- '",
		"SELECT * FROM (SELECT 1 /* /* */ ' */ SETTINGS max_threads = 9) -- '",
	} {
		if Check(sql, AllowListOnly) == nil {
			t.Errorf("%q was accepted", sql)
		}
	}
}

func TestAllowedSettingsAndQuotedKeywordsAreAccepted(t *testing.T) {
	for _, sql := range []string{
		"SELECT * FROM approvals WHERE approval_policy = 'default' LIMIT 1 OFFSET 1",
		`SELECT 'it''s the café\'s settings x = default' AS "settings", update_settings -- SETTINGS max_threads = 9`,
		"SELECT name FROM system.settings WHERE NOT readonly",
		"SELECT 1 SETTINGS join_use_nulls = 1, log_comment = 'a''b', max_execution_time = 0.5 FORMAT CSV",
		"SELECT a, b FROM (SELECT 1 a, 2 b SETTINGS limit = 1) ORDER BY a, b SETTINGS extremes = true;",
		"SELECT $$a$$ # any syntax, without the word",
	} {
		if err := Check(sql, AllowListOnly); err != nil {
			t.Errorf("%q was refused: %v", sql, err)
		}
	}
}
