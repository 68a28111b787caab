package statement

import (
	"cmp"
	"strings"
)

// report is one intraday report (camt.052), statement (camt.053) or notification (camt.054), without its entries.
type report struct {
	// continues is true for an MT940 that goes on in another page.
	continues bool
	// kind is the message's name, such as camt.053, and version is its full name, such as camt.053.001.02.
	kind, version string
	// index is the report's position in the file, from 0.
	index                        int
	id, account, page, createdAt string
	balances                     []balance
}

type balance struct {
	code, direction string
	amount          amount
}

// amount is an amount as the XML has it, not yet parsed.
type amount struct{ value, currency string }

// entry is one booking on the account: an Ntry element.
type entry struct {
	line                     int
	amount                   amount
	direction, status        string
	reversal                 bool
	bookedAt, valueDate      string
	bankReference, batchInfo string
	description
	details []detail
}

// description has the elements that both an entry and a detail can have.
type description struct {
	transacted, instructed, counterValue amount
	// subFamily is from ISO's bank transaction code, and proprietary is the bank's own code.
	subFamily, proprietary string
	// charges lists the bank's charges. chargesTotal may be given with them, or in their place.
	charges      []charge
	chargesTotal amount
	// info is the bank's own text.
	info string
}

// charge is a fee that the bank states. included is "" if the bank does not say whether the entry's amount has it.
type charge struct {
	amount              amount
	direction, included string
}

// detail is one transaction within an entry: a TxDtls element. A batch booking has several.
type detail struct {
	description
	amount                                   amount
	direction, endToEndID, uetr              string
	bankReference, paymentInfo, returnReason string
	isReturn                                 bool
	creditor, debtor                         party
	// remittance has the payer's lines of text, and its structured references.
	remittance []string
}

type party struct{ name, iban, otherID string }

func (b *balance) set(path string, given amount) {
	switch path {
	case "Tp/CdOrPrtry/Cd":
		b.code = given.value
	case "Amt":
		b.amount = given
	case "CdtDbtInd":
		b.direction = given.value
	}
}

func (e *entry) set(path string, given amount) {
	switch text := given.value; path {
	case "Amt":
		e.amount = given
	case "CdtDbtInd":
		e.direction = text
	case "RvslInd":
		e.reversal = isTrue(text)
	case "Sts", "Sts/Cd", "Sts/Prtry":
		e.status = text
	case "BookgDt/Dt", "BookgDt/DtTm":
		e.bookedAt = text
	case "ValDt/Dt", "ValDt/DtTm":
		e.valueDate = text
	case "AcctSvcrRef":
		e.bankReference = text
	case "NtryDtls/Btch/PmtInfId":
		e.batchInfo = cmp.Or(e.batchInfo, text)
	default:
		e.description.set(path, given)
	}
}

func isTrue(text string) bool { return strings.EqualFold(text, "true") || text == "1" }

func (d *description) openCharge() {
	d.charges = append(d.charges[:min(len(d.charges), maxCharges)], charge{})
}

func (d *description) set(path string, given amount) {
	switch text := given.value; path {
	case "AmtDtls/TxAmt/Amt":
		d.transacted = given
	case "AmtDtls/InstdAmt/Amt":
		d.instructed = given
	case "AmtDtls/CntrValAmt/Amt":
		d.counterValue = given
	case "BkTxCd/Domn/Fmly/SubFmlyCd":
		d.subFamily = text
	case "BkTxCd/Prtry/Cd":
		d.proprietary = text
	case "AddtlNtryInf", "AddtlTxInf":
		d.info = text
	case "Chrgs/TtlChrgsAndTaxAmt":
		d.chargesTotal = given
	case "Chrgs/Amt", "Chrgs/Rcrd/Amt":
		d.charges[len(d.charges)-1].amount = given
	case "Chrgs/CdtDbtInd", "Chrgs/Rcrd/CdtDbtInd":
		d.charges[len(d.charges)-1].direction = text
	case "Chrgs/Rcrd/ChrgInclInd":
		d.charges[len(d.charges)-1].included = text
	}
}

func (d *detail) set(path string, given amount) {
	switch text := given.value; path {
	case "Amt":
		d.amount = given
	case "RmtInf/Ustrd", "RmtInf/Strd/CdtrRefInf/Ref", "RmtInf/Strd/AddtlRmtInf":
		d.remittance = append(d.remittance, text)
	case "CdtDbtInd":
		d.direction = text
	case "Refs/EndToEndId":
		d.endToEndID = text
	case "Refs/UETR":
		d.uetr = text
	case "Refs/AcctSvcrRef":
		d.bankReference = text
	case "Refs/PmtInfId":
		d.paymentInfo = text
	case "RtrInf/Rsn/Cd", "RtrInf/Rsn/Prtry":
		d.returnReason, d.isReturn = text, true
	default:
		d.isReturn = d.isReturn || strings.HasPrefix(path, "RtrInf/")
		d.description.set(path, given)
		if within, ok := strings.CutPrefix(path, "RltdPties/Cdtr"); ok {
			d.creditor.set(within, text)
		} else if within, ok := strings.CutPrefix(path, "RltdPties/Dbtr"); ok {
			d.debtor.set(within, text)
		}
	}
}

func (p *party) set(path, text string) {
	switch path {
	case "/Nm", "/Pty/Nm":
		p.name = text
	case "Acct/Id/IBAN":
		p.iban = text
	case "Acct/Id/Othr/Id":
		p.otherID = text
	}
}
