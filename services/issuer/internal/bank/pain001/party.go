package pain001

import (
	"cmp"

	"github.com/remit-gateway/remit/internal/domain/policy"
	"github.com/remit-gateway/remit/internal/domain/sepa"
)

// notProvided stands for a value that the schema requires and that Remit does not have.
const notProvided = "NOTPROVIDED"

// party is the holder of an account.
type party struct {
	Name    string   `xml:"Nm"`
	Address *address `xml:"PstlAdr"`
}

// address has only structured fields, since banks are giving up addresses in free lines.
type address struct {
	Street         string `xml:"StrtNm,omitempty"`
	BuildingNumber string `xml:"BldgNb,omitempty"`
	PostalCode     string `xml:"PstCd,omitempty"`
	Town           string `xml:"TwnNm"`
	Region         string `xml:"CtrySubDvsn,omitempty"`
	Country        string `xml:"Ctry"`
}

func partyOf(account policy.BankAccount) party {
	holder := party{Name: cmp.Or(sepa.Text(account.Name, sepa.MaxName), notProvided)}
	if given := account.Address; given != nil {
		holder.Address = &address{
			Street:         sepa.Text(given.Street, sepa.MaxStreet),
			BuildingNumber: sepa.Text(given.BuildingNumber, sepa.MaxBuildingNumber),
			PostalCode:     sepa.Text(given.PostalCode, sepa.MaxPostalCode),
			Town:           sepa.Text(given.Town, sepa.MaxTown),
			Region:         sepa.Text(given.Region, sepa.MaxRegion),
			Country:        string(given.Country),
		}
	}
	return holder
}

// agent is a bank. Exactly one of its fields is set.
type agent struct {
	BICInVersion3 policy.BIC `xml:"FinInstnId>BIC,omitempty"`
	BICInVersion9 policy.BIC `xml:"FinInstnId>BICFI,omitempty"`
	Other         *otherID   `xml:"FinInstnId>Othr"`
}

type otherID struct {
	ID string `xml:"Id"`
}

// unnamedAgent is the debtor's bank if its BIC is not known. Unlike the creditor's, it cannot be left out.
var unnamedAgent = &agent{Other: &otherID{notProvided}}

// agentOf returns nil if the BIC is "".
func agentOf(bic policy.BIC, version int) *agent {
	switch {
	case bic == "":
		return nil
	case version == Version3:
		return &agent{BICInVersion3: bic}
	default:
		return &agent{BICInVersion9: bic}
	}
}
