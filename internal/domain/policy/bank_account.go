package policy

import (
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/language"

	"github.com/remit-gateway/remit/internal/domain/sepa"
)

// BankAccount is an account and its holder.
type BankAccount struct {
	// The name of the account's holder, as the bank has it, in up to 70 characters.
	Name string `json:"name"`
	// The account's IBAN, such as NL91ABNA0417164300. Spaces and letter case do not matter.
	IBAN IBAN `json:"iban"`
	// The BIC of the account's bank, such as ABNANL2A. Banks need it if either account of a transfer is outside the
	// European Economic Area.
	BIC BIC `json:"bic,omitempty"`
	// The holder's postal address. Banks need it wherever they need the BIC.
	Address *PostalAddress `json:"address,omitzero"`
}

// PostalAddress is an address in the separate fields that banks require.
type PostalAddress struct {
	// The street's name.
	Street string `json:"street,omitempty"`
	// The number of the building in its street.
	BuildingNumber string `json:"building_number,omitempty"`
	// The postal code.
	PostalCode string `json:"postal_code,omitempty"`
	// The town or city.
	Town string `json:"town"`
	// The state or province.
	Region string `json:"region,omitempty"`
	// The country's two-letter ISO 3166 code, such as CH.
	Country Country `json:"country"`
}

// BIC identifies a bank (ISO 9362).
type BIC string

// bicShape is the stricter of the patterns in the two versions of pain.001 that Remit writes.
var bicShape = regexp.MustCompile(`^[A-Z]{6}[A-Z2-9][A-NP-Z0-9]([A-Z0-9]{3})?$`)

// UnmarshalText accepts a BIC in any letter case and spacing.
func (b *BIC) UnmarshalText(text []byte) error {
	bic := strings.ToUpper(strings.Join(strings.Fields(string(text)), ""))
	if !bicShape.MatchString(bic) {
		return errors.New("must be a BIC of 8 or 11 letters and digits, such as ABNANL2A")
	}
	*b = BIC(bic)
	return nil
}

// Country is a two-letter code of ISO 3166.
type Country string

// UnmarshalText accepts any letter case. Whether the country exists is checked when a policy is applied, so that a stored
// policy still opens after a code is withdrawn.
func (c *Country) UnmarshalText(text []byte) error {
	*c = Country(strings.ToUpper(strings.TrimSpace(string(text))))
	return nil
}

// exists is false for UK too, which the library takes as another name for GB.
func (c Country) exists() bool {
	region, err := language.ParseRegion(string(c))
	return err == nil && region.IsCountry() && region.Canonicalize().String() == string(c)
}

// describe returns the account as a binding names it. The BIC is a part of that because it says where the money goes.
func (a *BankAccount) describe() string {
	if a.BIC == "" {
		return string(a.IBAN) + " " + a.Name
	}
	return string(a.IBAN) + "/" + string(a.BIC) + " " + a.Name
}

const neededOutsideEEA = "is missing, and banks need it for a transfer to or from an account outside the European Economic Area"

// faults returns the fields of an account for which a bank would reject a transfer. at is the account's path.
func (a *BankAccount) faults(at string, needsDetails bool) []RailField {
	var faults []RailField
	add := func(field, text string) { faults = append(faults, RailField{at + "." + field, text}) }
	checkText := func(field, text string, limit int) {
		if err := sepa.CheckText(text, limit); err != nil {
			add(field, err.Error())
		}
	}
	requireText := func(field, text string, limit int) {
		if strings.TrimSpace(text) == "" {
			add(field, "must not be empty")
		}
		checkText(field, text, limit)
	}

	requireText("name", a.Name, sepa.MaxName)
	if needsDetails && a.BIC == "" {
		add("bic", neededOutsideEEA)
	}
	if a.Address == nil {
		if needsDetails {
			add("address", neededOutsideEEA)
		}
		return faults
	}
	checkText("address.street", a.Address.Street, sepa.MaxStreet)
	checkText("address.building_number", a.Address.BuildingNumber, sepa.MaxBuildingNumber)
	checkText("address.postal_code", a.Address.PostalCode, sepa.MaxPostalCode)
	requireText("address.town", a.Address.Town, sepa.MaxTown)
	checkText("address.region", a.Address.Region, sepa.MaxRegion)
	if !a.Address.Country.exists() {
		add("address.country", "must be a country's two-letter ISO 3166 code, such as CH or GB")
	}
	return faults
}
