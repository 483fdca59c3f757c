package wire

import (
	"context"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"

	"github.com/galestream/gale/coordinator"
)

// Setting returns one of a topic's settings. It needs the permission DescribeConfigs.
func (c *Client) Setting(ctx context.Context, topic, setting string) (string, error) {
	const topicResource = 2
	response, err := askAny[*describeconfigs.Response](ctx, c, &describeconfigs.Request{
		Resources: []describeconfigs.RequestResource{{ResourceType: topicResource, ResourceName: topic, ConfigNames: []string{setting}}},
	})
	if err != nil {
		return "", err
	}
	for _, resource := range response.Resources {
		if err := codeError(resource.ErrorCode); err != nil {
			return "", err
		}
		for _, entry := range resource.ConfigEntries {
			if entry.ConfigName == setting {
				return entry.ConfigValue, nil
			}
		}
	}
	return "", errMalformed
}

// Create creates a topic of one partition, unless it exists. Brokers may hear of it later.
func (c *Client) Create(ctx context.Context, name string, replicas int, settings map[string]string) error {
	topic := createtopics.RequestTopic{Name: name, NumPartitions: 1, ReplicationFactor: int16(replicas)}
	for setting, value := range settings {
		topic.Configs = append(topic.Configs, createtopics.RequestConfig{Name: setting, Value: value})
	}
	request := &createtopics.Request{Topics: []createtopics.RequestTopic{topic}, TimeoutMs: int32(requestTimeout.Milliseconds() / 2)}
	// In a cluster with ZooKeeper, all brokers but the controller decline.
	_, err := First(ctx, c.candidates(), func(ctx context.Context, addr string) (struct{}, error) {
		response, err := Send[*createtopics.Response](ctx, c, addr, request)
		if err == nil {
			err = created(response)
		}
		return struct{}{}, err
	})
	return err
}

func created(response *createtopics.Response) error {
	if len(response.Topics) != 1 {
		return errMalformed
	}
	code := kafkago.Error(response.Topics[0].ErrorCode)
	err := fmt.Errorf("%w (%s)", code, response.Topics[0].ErrorMessage)
	switch code {
	case 0, kafkago.TopicAlreadyExists:
		return nil
	case kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed, kafkago.PolicyViolation, kafkago.InvalidConfiguration,
		kafkago.InvalidRequest, kafkago.InvalidTopic:
		return coordinator.Permanent(err)
	default:
		return err
	}
}
