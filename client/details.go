package client

import (
	"time"

	"github.com/ferrymq/ferry/api"
)

// Details are AMQP's further properties of a message. Ferry only carries them.
type Details struct {
	ContentEncoding string `json:"content_encoding,omitempty"`
	Type            string `json:"type,omitempty"`
	AppID           string `json:"app_id,omitempty"`
	// UserID is the publisher's login, if the publisher gave it. Ferry has checked it, unless that user is tagged impersonator.
	UserID    string   `json:"user_id,omitempty"`
	ClusterID string   `json:"cluster_id,omitempty"`
	Timestamp UnixTime `json:"timestamp,omitempty"`
	// DeliveryMode is 1 for transient and 2 for persistent. Ferry stores both alike.
	DeliveryMode uint8 `json:"delivery_mode,omitempty"`
}

// A UnixTime is seconds since 1970. It keeps whatever number the publisher gave, since some give milliseconds.
type UnixTime uint64

// Time returns the time, in UTC.
func (t UnixTime) Time() time.Time { return time.Unix(int64(t), 0).UTC() }

// WithDetails sets all of a message's [Details]. A UserID that is not the Conn's login is [ErrForbidden], but for a user tagged impersonator.
func WithDetails(d Details) PublishOption {
	return PublishOption{func(r *api.PublishRequest) { r.Message.Details, r.DropForeignUserId = d.toAPI(), false }}
}

func (d *Details) toAPI() *api.Details {
	if d == nil {
		return nil
	}
	return &api.Details{
		ContentEncoding: d.ContentEncoding, Type: d.Type, AppId: d.AppID, UserId: d.UserID, ClusterId: d.ClusterID,
		Timestamp: uint64(d.Timestamp), DeliveryMode: uint32(d.DeliveryMode),
	}
}

func detailsFromAPI(d *api.Details) *Details {
	if d == nil {
		return nil
	}
	return &Details{
		ContentEncoding: d.GetContentEncoding(), Type: d.GetType(), AppID: d.GetAppId(), UserID: d.GetUserId(), ClusterID: d.GetClusterId(),
		Timestamp: UnixTime(d.GetTimestamp()), DeliveryMode: uint8(d.GetDeliveryMode()),
	}
}
